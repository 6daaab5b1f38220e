"""The whole program on stand-in GPUs: real ranks, the real back end, the real kernel sources."""

import json
import os
import re
import shutil
import signal

import numpy as np
import pytest
from harness import (
    EVERY_TECHNIQUE,
    FAULTS,
    REPORT_STATUS,
    Run,
    assert_all_ranks_fail,
    assert_refused,
    assert_same_run,
    errors,
    free_port,
    in_background,
    make_shards,
    mpirun,
    run,
    saved_steps,
    stop_step,
    succeed,
    train,
    train_line,
    wait_for,
)
from stand_ins import ALL_GPUS, PROGRAM, each_with, on_gpus, train_on_gpus

# The rate changes at every step, and is small: a fresh ResNet amplifies rounding differences.
RECIPE = "--global-batch 11 --max-steps 6 --augment crop-flip --lr 0.0002 --warmup-epochs 1.5"


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ("--precision fp32", 1e-4),
        ("--precision fp32 --stream-data --no-graph --deterministic", 1e-4),
        ("--precision bf16 --stream-data --deterministic", 6e-2),
        ("--precision fp16 --loss-scale 128", 2e-2),
    ],
)
def test_two_ranks_follow_the_cpu_on_a_resnet(tiny, tmp_path, options, tolerance):
    line = f"{RECIPE} {options}"
    cpu = train(tiny, tmp_path / "cpu", line, "resnet20", ranks=2)
    gpu = train_on_gpus(tiny, tmp_path / "gpu", line, "resnet20", ranks=2)
    assert 'device = "cuda"' in (gpu.folder / "config.toml").read_text()
    assert not any(step["skipped"] for step in gpu.steps)
    assert gpu.losses == pytest.approx(cpu.losses, abs=tolerance)
    assert [e["samples"] for e in gpu.evals] == [14, 14]
    assert gpu.evals[-1]["loss"] == pytest.approx(cpu.evals[-1]["loss"], abs=tolerance)


def test_each_size_has_its_graph_and_all_engines_are_chosen_before_the_first_step(tiny, tmp_path):
    line = f"{RECIPE} --precision fp32 --size-schedule 0:4,0.3:10x6,0.7:8 --stop-at loss=1e9"
    line += " --eval-every 2"
    cpu = train(tiny, tmp_path / "cpu", line, "resnet20", ranks=2)
    cold, warm = (
        succeed(on_gpus(*train_line(tiny, tmp_path / name, line, "resnet20"), ranks=2)).stderr
        for name in ("cold", "warm")
    )
    assert "a step is one CUDA graph at 3 of its 3 sizes" in cold
    assert "trying" not in cold[cold.index("step 1/6") :] + warm
    assert "the verdicts were cached" in warm
    assert "kept on the GPU" not in cold
    for name in ("cold", "warm"):
        assert Run(tmp_path / name).losses == pytest.approx(cpu.losses, abs=1e-4)
    reached = json.loads((tmp_path / "warm/metrics.jsonl").read_text().splitlines()[-1])
    assert reached["gpu_hours"] == pytest.approx(2 * reached["seconds"] / 3600)


def test_gpus_that_meet_over_tcp_need_no_mesh(tiny, tmp_path):
    line = "--global-batch 11 --max-steps 4 --precision fp32"
    cpu = train(tiny, tmp_path / "cpu", line)
    job = {"WORLD_SIZE": 3, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranked = ["sh", "-c", 'RANK=$OMPI_COMM_WORLD_RANK exec "$@"', "sh", PROGRAM]
    arguments = train_line(tiny, tmp_path / "gpu", f"{line} --launcher env")
    succeed(run([*mpirun(3), *ranked, *arguments], ALL_GPUS | job))
    assert Run(tmp_path / "gpu").losses == pytest.approx(cpu.losses, abs=1e-4)
    record = json.loads((tmp_path / "gpu/jobs.jsonl").read_text().splitlines()[0])
    assert "NCCL" in record["libraries"]
    assert record["libraries"].endswith(", TCP")


MODERN = """layers = [
  { type = "conv", channels = 12, padding = "same", size = 2 }, { type = "norm" },
  { type = "silu" },
  { type = "residual", relu = false, repeat = 2, layers = [
    { type = "conv", groups = "depthwise", size = 5 }, { type = "layer_norm" },
    { type = "gelu", name = "map" }, { type = "avgpool", global = true },
    { type = "conv", channels = 12, size = 1 }, { type = "hardsigmoid" },
    { type = "multiply", from = ["map", "previous"] }, { type = "layer_scale", initial = 0.5 },
  ] },
  { type = "conv", channels = 9, groups = 3, dilation = 2 }, { type = "group_norm", groups = 3 },
  { type = "concat", from = ["previous", "res1"] }, { type = "blurpool" },
  { type = "avgpool", global = true }, { type = "linear" },
]"""


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 2e-2)])
def test_two_ranks_follow_the_cpu_on_modern_layers(tiny, tmp_path, precision, tolerance):
    model = tmp_path / "modern.toml"
    model.write_text(MODERN)
    line = f"--global-batch 11 --max-steps 4 --lr 0.1 --precision {precision} --sync-bn"
    line += " --accumulate 2 --recompute --drop-path 0.3 --layer-decay 0.8"
    cpu = train(tiny, tmp_path / "cpu", line, model, ranks=2)
    result = succeed(on_gpus(*train_line(tiny, tmp_path / "gpu", line, model), ranks=2))
    assert "a step is one CUDA graph" in result.stderr
    assert "dropped" not in result.stderr
    gpu = Run(tmp_path / "gpu")
    assert gpu.losses == pytest.approx(cpu.losses, abs=tolerance)
    assert gpu.evals[-1]["loss"] == pytest.approx(cpu.evals[-1]["loss"], abs=tolerance)


def test_two_ranks_of_a_long_run_take_cudnns_layer_norms_where_ours_are_slow(tiny, tmp_path):
    model = tmp_path / "model.toml"
    model.write_text("""layers = [
      { type = "conv", channels = 16, bias = true }, { type = "layer_norm" },
      { type = "avgpool", global = true }, { type = "linear" },
    ]""")
    line = "--global-batch 8 --epochs 1000000 --schedule constant --lr 0.1 --precision fp32"
    cpu = train(tiny, tmp_path / "cpu", f"{line} --max-steps 4", model, ranks=2)
    out = tmp_path / "gpu"
    arguments = train_line(tiny, out, f"{line} --checkpoint-every 4", model)
    # The plain block is slowed too, or the rewrite would be dropped.
    slow = ALL_GPUS | {"STAND_IN_SLOW": "LayerNorm,LayerNormGrad,GnApply,GnGradApply,GnGradMeans"}
    with in_background([*mpirun(2), PROGRAM, *arguments], slow) as job:
        wait_for(lambda: saved_steps(out) and saved_steps(out)[-1] >= 4)
        job.send_signal(signal.SIGUSR1)
        log = job.finish().stderr
    assert re.search(r"0 of 2 races against cuDNN.* dlayernorm-\d+, layernorm-\d+", log), log
    assert "dropped" not in log
    assert Run(out).losses[:4] == pytest.approx(cpu.losses, abs=1e-4)


def test_no_schedule_of_streams_or_source_of_batches_changes_a_bit(tiny, tmp_path):
    line = "--global-batch 5 --max-steps 18 --augment crop-flip --schedule cosine --deterministic"
    variants = ["", "--no-graph", "--stream-data", "--stream-data --workers 1 --no-graph"]
    runs = [
        train_on_gpus(tiny, tmp_path / str(i), f"{line} {more}", ranks=2, STAND_IN_SEED=i)
        for i, more in enumerate(variants)
    ]
    for other in runs[1:]:
        assert (other.losses, other.evals) == (runs[0].losses, runs[0].evals)
        np.testing.assert_equal(other.weights, runs[0].weights)
    cpu = train(tiny, tmp_path / "cpu", f"{line} --precision bf16", ranks=2)
    assert runs[0].losses == pytest.approx(cpu.losses, abs=5e-3)


def traced_steps(tiny, tmp_path, options):
    """Rank 0's calls from its first step until evaluation."""
    line = train_line(tiny, tmp_path / "run", f"--global-batch 4 --max-steps 8 {options}")
    ranks = each_with({"STAND_IN_TRACE": tmp_path / "trace"}, {}, line=line)
    succeed(run([*mpirun(1), *ranks], ALL_GPUS))
    text = (tmp_path / "trace").read_text()
    start = text.index("range train")
    return text[start : text.index("range evaluate", start)].splitlines()


@pytest.mark.parametrize(("options", "bytes_sent"), [("", 768), ("--stream-data", 1568)])
def test_a_step_is_one_upload_and_one_graph_and_is_read_late(tiny, tmp_path, options, bytes_sent):
    calls = traced_steps(tiny, tmp_path, options)
    submit = [
        "range train",
        f"pinned upload of {bytes_sent} bytes on stream 2",
        "copy on stream 0",
        "graph on stream 0",
        "pinned download of 288 bytes on stream 0",
        "end of range",
    ]
    read = ["range wait", "wait for an event", "end of range"]
    # The queue runs empty once, where the ranks first gather their figures.
    assert calls == submit * 2 + read * 2 + submit * 2 + (submit + read) * 4 + read * 2


def test_eager_steps_mark_their_phases_and_sum_during_backward(tiny, tmp_path):
    calls = traced_steps(tiny, tmp_path, "--no-graph")
    step = calls[: calls.index("range train", 1)]
    assert not any(call.startswith("graph") for call in calls)
    phases = [call.split()[1] for call in step if call.startswith("range")]
    assert phases == ["train", "input", "forward", "backward", "update"]
    assert step.index("range backward") < step.index("all-reduce on stream 1")


def test_gradients_in_bf16_halve_what_nccl_is_given(tiny, tmp_path):
    def bytes_sent(precision):
        folder = tmp_path / precision
        folder.mkdir()
        calls = traced_steps(tiny, folder, f"--no-graph --gradient-precision {precision}")
        return sum(int(call.split()[3]) for call in calls if call.startswith("NCCL is given"))

    assert bytes_sent("bf16") / bytes_sent("fp32") == pytest.approx(0.5, abs=0.01)
    halved, whole = (Run(tmp_path / precision / "run") for precision in ("bf16", "fp32"))
    assert halved.losses == pytest.approx(whole.losses, abs=5e-3)


def test_a_batch_that_cannot_fit_names_the_largest_that_does(tmp_path):
    data = make_shards(tmp_path, train=2000)

    def attempt(batch):
        options = f"--batch-size {batch} --max-steps 1 --deterministic"
        return on_gpus(*train_line(data, tmp_path / str(batch), options), STAND_IN_MEMORY_MB=1028)

    refusal = attempt(240)
    assert_refused(refusal, "a batch of 240 needs")
    largest = int(re.search(r"the largest that fits is --batch-size (\d+)", refusal.stderr)[1])
    assert_refused(attempt(largest + 1), f"--batch-size {largest}")
    # There is no room left for the dataset.
    assert "kept on the GPU" not in succeed(attempt(largest)).stderr
    assert "kept on the GPU" in succeed(attempt(2)).stderr


@pytest.mark.parametrize(("gpu", "precision"), [("T4", "fp16"), ("H100", "bf16")])
def test_auto_precision_follows_the_gpu(tiny, tmp_path, gpu, precision):
    result = on_gpus(*train_line(tiny, tmp_path, "--batch-size 4 --max-steps 1"), STAND_IN_GPU=gpu)
    assert f"parameters, {precision}" in succeed(result).stderr


@pytest.mark.parametrize(("users", "in_force"), [(None, "1"), ("0", "0")])
def test_tasks_that_see_one_gpu_each_do_without_peer_access(tiny, tmp_path, users, in_force):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this host's real GPUs would count as the other task's")
    line = train_line(tiny, tmp_path, "--batch-size 4 --max-steps 1 --deterministic")
    own = [{"CUDA_VISIBLE_DEVICES": gpu, "STAND_IN_TRACE": tmp_path / gpu} for gpu in "23"]
    variables = {"NCCL_P2P_DISABLE": users, "STAND_IN_FAULT": "no-peer-path"}
    result = succeed(run([*mpirun(1), *each_with(*own, line=line)], variables))
    assert result.stderr.count("--gpu-bind=none") == result.stderr.count("NVLink") == 1
    assert f"NCCL_P2P_DISABLE={in_force}" in (tmp_path / "3").read_text()


def test_gpus_without_a_path_between_them_get_the_variable_that_helps(tiny, tmp_path):
    line = train_line(tiny, tmp_path, "--batch-size 4 --max-steps 1")
    result = on_gpus(*line, ranks=2, STAND_IN_FAULT="no-peer-path", NCCL_CUMEM_HOST_ENABLE=1)
    assert "set NCCL_CUMEM_HOST_ENABLE=0" in errors(result)[0]


def test_the_loader_gets_all_of_a_ranks_cores_but_one(tiny, tmp_path):
    cores = len(os.sched_getaffinity(0))
    line = train_line(tiny, tmp_path / "run", "--batch-size 4 --max-steps 1 --stream-data")
    log = succeed(on_gpus(*line, ranks=2)).stderr
    share = int(re.search(r"rank 0 of 2 .* (\d+) core\(s\)", log)[1])
    assert share <= cores
    assert f"workers = {max(share - 1, 1)}\n" in (tmp_path / "run/config.toml").read_text()


def test_a_fraction_of_a_gpu_caps_its_memory(tmp_path):
    line = train_line(make_shards(tmp_path, train=2000), tmp_path / "run", "--batch-size 240")
    small = on_gpus(*line, STAND_IN_MEMORY_MB=1028)
    assert_refused(small, "a batch of 240 needs")
    assert on_gpus(*line, STAND_IN_MEMORY_MB=4112, RUNAI_NUM_OF_GPUS=0.25).stderr == small.stderr


@pytest.mark.parametrize(
    ("variables", "options", "words"),
    [
        ({"STAND_IN_GPUS": 1}, "", "ranks 0 and 1 on"),
        ({"CUDA_VISIBLE_DEVICES": 3}, "", "both chose GPU 0000:43:00.0"),
        ({"STAND_IN_FAULT": "old-driver"}, "", "driver is too old: it supports CUDA 11.4"),
        ({"STAND_IN_FAULT": "mismatched-driver"}, "", "must match the kernel's module"),
        ({"STAND_IN_FAULT": "mig"}, "", "have MIG slices of one GPU"),
        ({"STAND_IN_FAULT": "busy-gpu"}, "", "CUDA cannot open GPU"),
        ({"STAND_IN_GPU": "T4"}, "--precision bf16", "has no bf16"),
    ],
)
def test_an_unusable_gpu_stops_all_ranks_with_one_message(
    tiny, tmp_path, variables, options, words
):
    line = [*mpirun(2), *REPORT_STATUS, PROGRAM, *train_line(tiny, tmp_path / "run", options)]
    sick = variables.get("STAND_IN_FAULT") in ("mismatched-driver", "busy-gpu")
    assert_all_ranks_fail(run(line, ALL_GPUS | variables), 2, words, status=1 if sick else 2)
    assert not (tmp_path / "run").exists()


def test_ranks_may_share_a_gpu_when_told_to(tiny, tmp_path):
    options = "--batch-size 4 --max-steps 2 --share-gpu --deterministic"
    assert len(train_on_gpus(tiny, tmp_path, options, ranks=2, STAND_IN_GPUS=1).steps) == 2


def test_doctor_checks_operations_collectives_and_replay():
    result = succeed(on_gpus("doctor", "--precision", "bf16", "--deterministic", ranks=2))
    assert re.findall(r"rank (\d) of 2 on .*: Stand-in A100 at (\S+),", result.stderr) == [
        ("0", "0000:40:00.0"),
        ("1", "0000:41:00.0"),
    ]
    assert re.fullmatch(
        r"ok +all-reduce\n"
        r"ok +\d+ cases against the reference in bf16\n"
        r"ok +graph replay against eager launch in bf16\n"
        r"All checks passed.\n",
        result.stdout,
    )


def test_doctor_names_what_a_faulty_gpu_gets_wrong():
    options = ["--precision", "fp32", "--deterministic"]
    result = on_gpus("doctor", *options, STAND_IN_FAULT="wrong-convolution")
    assert result.returncode == 1
    assert re.search(r"FAILED +\d+ cases.*\n(.*\n)* +rank 0 .*Conv \(3x3\) in fp32", result.stdout)


def test_a_deterministic_run_stops_and_goes_on_bit_for_bit(tiny, tmp_path):
    """The host is several steps ahead of the device when it saves, and when the ranks stop."""
    line = "--global-batch 3 --max-steps 30 --augment crop-flip --deterministic --precision fp16"
    whole = train_on_gpus(tiny, tmp_path / "whole", line, ranks=2)
    out = tmp_path / "run"
    # The stand-ins' sanitizers want to be loaded first, so no fault can be preloaded.
    arguments = train_line(tiny, out, f"{line} --checkpoint-every 2 --stream-data")
    with in_background([*mpirun(2), PROGRAM, *arguments], ALL_GPUS) as job:
        wait_for(lambda: saved_steps(out))
        job.send_signal(signal.SIGUSR1)
        stopped = job.finish()
    assert stopped.returncode == 75, stopped.stderr
    assert saved_steps(out)[-1] == stop_step(stopped)

    on_cpu = shutil.copytree(out, tmp_path / "cpu")
    (out / f"checkpoints/step-{stop_step(stopped)}.safetensors").unlink()
    train_on_gpus(tiny, out, line, ranks=2, STAND_IN_SEED=5)
    assert_same_run(out, whole)
    assert train(tiny, on_cpu, line).losses == pytest.approx(whole.losses, abs=2e-2)


def test_tuning_tries_nccls_settings_but_those_that_the_user_has_set():
    line = "bench allreduce --tune --model simple-cnn --batch-size 2 --image-size 4 --classes 3"
    result = on_gpus(*line.split(), "--steps=1", "--deterministic", ranks=2, NCCL_ALGO="Ring")
    tried = re.findall(r"^(NCCL_\w+) +(\w+)", succeed(result).stdout, re.MULTILINE)
    assert tried == [("NCCL_PROTO", value) for value in ("unset", "Simple", "LL")]
    sweep = on_gpus("bench", "allreduce", "--largest-mb=1", "--steps=1", ranks=2)
    assert re.search(r"2 ranks over NCCL.*1.0 MiB", succeed(sweep).stdout, re.DOTALL)


def test_every_technique_follows_the_cpu(tiny, tmp_path):
    line = f"{RECIPE} --max-steps 3 --precision fp32 --deterministic {EVERY_TECHNIQUE}"
    cpu = train(tiny, tmp_path / "cpu", line, "resnet20", ranks=2)
    gpu = train_on_gpus(tiny, tmp_path / "gpu", line, "resnet20", ranks=2)
    assert gpu.losses == pytest.approx(cpu.losses, abs=1e-4)
    assert gpu.evals[-1]["loss"] == pytest.approx(cpu.evals[-1]["loss"], abs=1e-4)
    scored = on_gpus("eval", "--data", tiny, "--weights", gpu.folder, "--precision=fp32", "--json")
    assert json.loads(succeed(scored).stdout)["loss"] == pytest.approx(gpu.evals[-1]["loss"])


def test_each_rank_reports_its_own_gpu_and_what_nvml_cannot_is_empty(tiny, tmp_path):
    line = train_line(tiny, tmp_path / "run", "--global-batch 11 --max-steps 4 --deterministic")
    log = succeed(on_gpus(*line, ranks=2, LD_LIBRARY_PATH=FAULTS.parent / "nvml")).stderr
    buses = [int(bus, 16) % 100 for bus in re.findall(r"0000:(\w\w):00.0", log)]
    last = Run(tmp_path / "run").system[-2:]
    assert [record["gpu_utilization"] for record in last] == buses
    assert {(record["gpu_memory_usage"], record["gpu_power"]) for record in last} == {(3072, None)}
    assert all(0 < r["compute"] + r["comm_wait"] <= r["seconds"] * 1.001 for r in last)
    assert "driver 999.1" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 2e-2)])
def test_deep_bands_follow_the_cpu(tmp_path, precision, tolerance):
    x = np.random.default_rng(0).integers(-1000, 3000, (16, 8, 8, 13), np.int16)
    np.savez(tmp_path / "a", x=x, y=np.arange(16) % 2)
    succeed(run([PROGRAM, "pack", tmp_path / "a.npz", tmp_path / "shards", "--val-fraction=0.25"]))
    line = f"--global-batch 4 --max-steps 3 --augment crop-flip --mixup 1 --precision {precision}"
    cpu = train(tmp_path / "shards", tmp_path / "cpu", line)
    gpu = train_on_gpus(tmp_path / "shards", tmp_path / "gpu", line)
    assert gpu.losses == pytest.approx(cpu.losses, abs=tolerance)
    assert gpu.evals[-1]["loss"] == pytest.approx(cpu.evals[-1]["loss"], abs=tolerance)
