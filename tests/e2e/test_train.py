import contextlib
import json
import os
import pty
import re
import subprocess
import tomllib

import numpy as np
import pytest
from harness import (
    CONVOY,
    Run,
    convoy,
    make_shards,
    read_safetensors,
    succeed,
    train,
    train_line,
)


def test_a_run_leaves_metrics_weights_and_settings(small, tmp_path):
    options = "--epochs 3 --batch-size 32 --optimizer adam --log-every 10"
    result = succeed(convoy(*train_line(small, tmp_path, options)))
    run = Run(tmp_path)
    assert [(s["step"], s["epoch"]) for s in run.steps] == [(i + 1, i // 7 + 1) for i in range(21)]
    assert all(s["lr"] == 0.001 and s["images_per_s"] > 0 for s in run.steps)
    assert [(e["step"], e["samples"]) for e in run.evals] == [(7, 50), (14, 50), (21, 50)]
    last = run.evals[-1]
    assert 90 <= last["top1"] == 2 * last["correct"] <= last["top5"]

    assert re.fullmatch(rf"21 steps: top-1 {last['top1']:.2f}%.*model.safetensors\n", result.stdout)
    assert re.findall(r"step (\d+)/21 .* img/s .* left", result.stderr) == ["1", "10", "20", "21"]
    assert "\033" not in result.stderr

    tensors, metadata = read_safetensors(tmp_path / "model.safetensors")
    assert tensors["fc1.weight"].shape == (128, 64 * 3 * 2)
    assert metadata["model"] == "simple-cnn"
    assert json.loads(metadata["classes"]) == list("012345")
    config = tomllib.loads((tmp_path / "config.toml").read_text())
    assert config["mean"] == json.loads(metadata["mean"])
    assert (config["device"], config["precision"], config["global-batch"]) == ("cpu", "fp32", 32)


def test_its_config_repeats_a_run_bit_for_bit_with_other_workers(small, tmp_path):
    options = "--epochs 2 --batch-size 50 --augment crop-flip --schedule cosine --seed 5 --nesterov"
    first = train(small, tmp_path / "a", options, "resnet20")
    config = first.folder / "config.toml"
    succeed(convoy("train", "--config", config, "--out", tmp_path / "b", "--workers", 5))
    assert Run(tmp_path / "b").losses == first.losses
    np.testing.assert_equal(Run(tmp_path / "b").weights, first.weights)


@pytest.mark.parametrize(
    "option", ["--seed 1", "--augment crop-flip", "--no-shuffle", "--mean 0.1", "--std 0.9"]
)
def test_data_options_change_the_first_loss(small, tmp_path, option):
    plain = train(small, tmp_path / "a", "--max-steps 1")
    assert train(small, tmp_path / "b", f"--max-steps 1 {option}").losses != plain.losses


def test_max_steps_runs_over_epochs_and_evaluates_at_the_end(small, tmp_path):
    run = train(small, tmp_path, "--max-steps 25 --batch-size 120 --eval-every 5")
    assert len(run.steps) == 25
    assert [(e["step"], e["epoch"]) for e in run.evals] == [(10, 5), (20, 10), (25, 13)]


def test_a_shortened_run_keeps_the_whole_runs_schedule(small, tmp_path):
    options = "--epochs 4 --batch-size 120 --schedule linear --lr 0.008"
    run = train(small, tmp_path, f"{options} --max-steps 3")
    assert [s["lr"] for s in run.steps] == pytest.approx([0.008, 0.007, 0.006])


def test_a_dataset_may_have_no_val_split(tmp_path):
    run = train(make_shards(tmp_path, test=0), tmp_path / "run", "--max-steps 2")
    assert run.evals == []
    assert len(run.weights) == 8


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_resnet20_learns_in_every_precision(small, tmp_path, precision):
    options = f"--epochs 5 --batch-size 24 --lr 0.03 --schedule cosine --precision {precision}"
    assert train(small, tmp_path, options, "resnet20").evals[-1]["top1"] >= 90


def test_the_cpu_follows_the_reference_device(small, tmp_path):
    options = "--max-steps 4 --batch-size 16 --augment crop-flip"
    reference = train(small, tmp_path / "a", f"{options} --device reference")
    assert train(small, tmp_path / "b", options).losses == pytest.approx(reference.losses, abs=1e-5)


def test_tf32_on_the_cpu_says_that_it_is_fp32(small, tmp_path):
    result = succeed(convoy(*train_line(small, tmp_path, "--max-steps 1 --precision tf32")))
    assert "no TF32" in result.stderr


def test_a_terminal_gets_a_bar_that_fits_and_is_erased(small, tmp_path):
    ours, theirs = pty.openpty()
    command = [CONVOY, *train_line(small, tmp_path, "--epochs 2 --batch-size 8 --device cpu")]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    bars = re.findall(r"\r(\[[#.]+\] [^\r\n]*)\033\[K", shown.decode())
    assert re.fullmatch(r"\[#+\] epoch 2/2  step 60/60 .* \d+ img/s  0:00:00 left", bars[-1])
    assert all(len(bar) < 80 for bar in bars)
    assert b"\r\033[Kepoch 2/2  test top-1" in shown


def test_plan_prints_the_program_and_its_totals():
    plan = succeed(convoy("plan", "--model", "resnet50", "--batch-size", 1, "--ranks", 2)).stdout
    assert "parameters   25,557,032" in plan
    # 4.09 G multiply-adds, three times over, less the stem's data gradient.
    assert "GFLOP        24.3" in plan
    assert plan.index("AllReduce") < plan.rindex("ConvWgrad")


def test_doctor_passes_the_cpu_on_two_ranks():
    lines = succeed(convoy("doctor", ranks=2)).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 4 + ["All"]
