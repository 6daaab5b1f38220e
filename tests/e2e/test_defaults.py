"""What a user gets without asking, and settings that cannot act as they are meant."""

import json
import os
import shutil
import tomllib

import numpy as np
import pytest
from harness import (
    CONVOY,
    Run,
    assert_refused,
    convoy,
    errors,
    make_shards,
    read_safetensors,
    run,
    succeed,
    train,
    train_line,
    write_photos,
)

ADAM = "--optimizer adam --batch-size 32 --threads 1"


def step_of(path):
    return int(read_safetensors(path)[1]["step"])


def as_json(*line):
    return json.loads(succeed(convoy(*line, "--json")).stdout)


def test_the_best_weights_are_chosen_on_a_validation_split(carved, tmp_path):
    ours = train(carved, tmp_path, f"{ADAM} --epochs 6 --schedule step --milestones 5 --gamma 300")
    best = max(ours.evals, key=lambda record: (record["top1"], -record["loss"]))
    assert step_of(tmp_path / "best.safetensors") == best["step"] < ours.evals[-1]["step"]
    assert {record["split"] for record in ours.evals} == {"val"}


def test_nothing_is_chosen_on_a_test_split_and_every_output_names_it(small, tmp_path):
    result = succeed(convoy(*train_line(small, tmp_path, f"{ADAM} --epochs 6")))
    evals = Run(tmp_path).evals
    assert max(evals, key=lambda record: record["top1"]) != evals[-1]
    assert step_of(tmp_path / "best.safetensors") == step_of(tmp_path / "model.safetensors")
    assert {record["split"] for record in evals} == {"test"}
    assert " val " not in result.stderr
    assert "on the test split" in result.stdout
    for path in (small, tmp_path):
        assert "test split" in succeed(convoy("inspect", path)).stdout
        assert as_json("inspect", path)["val_is_test"]
    assert succeed(convoy("report", tmp_path, "--csv")).stdout.endswith(",test\n")
    for split in ([], ["--split", "val"], ["--split", "test"]):
        record = as_json("eval", "--data", small, "--weights", tmp_path, *split)
        assert (record["split"], record["correct"]) == ("test", evals[-1]["correct"])


def test_a_long_average_leaves_the_first_weights_behind(small, tmp_path):
    plain, averaged = (
        train(small, tmp_path / ema, f"{ADAM} --epochs 6 --ema {ema}") for ema in ("0", "0.9999")
    )
    assert averaged.evals[-1]["top1"] >= plain.evals[-1]["top1"] - 2 > 90


def test_the_average_follows_the_batch_and_waits_for_the_warm_up(small, tmp_path):
    def weights(options):
        return train(small, tmp_path / options, f"--batch-size 32 --max-steps 14 {options}").weights

    for first, second in [
        ("--lr 0.01 --ema 0.5 --base-batch 16", "--lr 0.02 --ema 0.25"),
        ("--warmup-epochs 2 --ema 0.9", "--warmup-epochs 2"),
    ]:
        ours, expected = weights(first), weights(second)
        assert all(np.array_equal(ours[name], expected[name]) for name in expected)


@pytest.mark.parametrize(("samples", "batch"), [(6, 6), (60, 8), (250, 16), (1600, 128)])
def test_the_default_batch_follows_the_size_of_the_data(tmp_path, samples, batch):
    data = make_shards(tmp_path, train=samples)
    for steps in (1, 2):
        train(data, tmp_path / "run", f"--max-steps {steps}")
        assert tomllib.loads((tmp_path / "run/config.toml").read_text())["global-batch"] == batch


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--batch-size 16 --accumulate 16 --model resnet20", "lower --accumulate"),
        ("--batch-size 1 --model resnet20", "raise --batch-size"),
        ("--epochs 2 --warmup-epochs 500", "warm-up of 500"),
        ("--schedule step --milestones 3000,6000", "milestone 6000"),
        ("--min-lr 0.001", "--schedule constant"),
        ("--schedule cosine --gamma 0.1", "--gamma"),
        ("--schedule cosine --milestones 2", "--milestones"),
        ("--poly-power 3", "--poly-power"),
        ("--betas 0.8,0.9", "--optimizer adam or adamw"),
        ("--eps 1e-4", "--eps"),
        ("--optimizer adam --momentum 0.5", "--momentum"),
        ("--trust 0.1", "--optimizer lars"),
        ("--precision fp32 --loss-scale 8", "--loss-scale"),
        ("--freeze conv1", "--init"),
        ("--zero-gamma", "no residual block"),
        ("--match-classes position", "--init"),
        *(
            (f"--{name} {value}", f"--{name} is")
            for name in ("timeout", "time-limit")
            for value in ("nan", "inf", "1e308", "9223372036854775807")
        ),
        ("--checkpoint-every infs", "--checkpoint-every is"),
        *((f"--{name} 1e-320", f"--{name} is") for name in ("mixup", "cutmix", "std", "lr")),
        ("--class-weights 1e-320,1,1,1,1,1", "--class-weights is"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(small, tmp_path, options, words):
    assert_refused(convoy(*train_line(small, tmp_path / "run", options)), words)
    assert not (tmp_path / "run").exists()


def test_trials_overridden_recipes_and_a_runs_own_config_are_taken(small, tmp_path):
    train(small, tmp_path / "trial", "--max-steps 1 --warmup-epochs 500")
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'schedule = "step"\nmilestones = [30]\nnesterov = true\nwarmup-epochs = 5\nepochs = 90'
    )
    options = f"--config {recipe} --schedule cosine --optimizer adam --epochs 1"
    first = train(small, tmp_path / "first", options)
    again = train(small, tmp_path / "again", f"--config {first.folder}/config.toml")
    assert again.losses == first.losses
    plain = train(small, tmp_path / "plain", "--epochs 1").folder / "config.toml"
    train(small, tmp_path / "copy", f"--config {shutil.copy(plain, tmp_path)}")


def test_a_variable_that_beats_the_config_file_is_named(small, tmp_path):
    (tmp_path / "a.toml").write_text("lr = 0.5")
    line = train_line(small, tmp_path / "run", f"--config {tmp_path}/a.toml --max-steps 1")
    assert "CONVOY_LR=0.25 beats lr in" in succeed(convoy(*line, env={"CONVOY_LR": 0.25})).stderr


@pytest.mark.parametrize("out", ["~/a", "$SCRATCH/a", "${SCRATCH}/a"])
def test_a_config_file_may_name_the_home_folder_and_variables(small, tmp_path, out):
    (tmp_path / "a.toml").write_text(f'out = "{out}"\nmodel = "simple-cnn"\nmax-steps = 1')
    line = ["env", "-C", tmp_path, CONVOY, "train", "--data", small, "--config", "a.toml"]
    assert_refused(run(line, {"HOME": None, "SCRATCH": None}), "is not set")
    succeed(run(line, {"HOME": tmp_path / "there", "SCRATCH": tmp_path / "there"}))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.toml", "there"]
    assert Run(tmp_path / "there/a").steps


def test_a_path_of_any_bytes_survives_config_toml_and_steers_no_terminal(small, tmp_path):
    out = tmp_path / os.fsdecode(b"r\xff\x1b[31m")
    first = succeed(convoy(*train_line(small, out, "--max-steps 1")))
    again = succeed(convoy("train", "--config", out / "config.toml"))
    assert "already finished" in again.stderr
    assert "\x1b" not in first.stdout + first.stderr + again.stderr


def test_a_finished_run_notices_other_weights_and_renamed_classes(tmp_path):
    photos = write_photos(tmp_path / "photos")
    env = {"HOME": tmp_path}
    for seed in "01":
        train(photos, tmp_path / seed, f"--max-steps 1 --seed {seed}", env=env)
    init = shutil.copy(tmp_path / "0/model.safetensors", tmp_path)
    line = train_line(photos, tmp_path / "run", f"--max-steps 1 --init {init}")
    succeed(convoy(*line, env=env))
    shutil.copy(tmp_path / "1/model.safetensors", tmp_path)
    assert_refused(convoy(*line, env=env), "holds other weights")
    os.remove(init)
    (photos / "c").rename(photos / "cat")
    result = convoy(*line, env=env)
    assert result.returncode == 2
    assert "the class 'c' is now called 'cat'" in result.stderr


@pytest.mark.parametrize("odd", ["#DIV/0!", "#N/A", "0E+00", "\uff11"])
def test_a_mangled_number_is_no_class(tmp_path, odd):
    write_photos(tmp_path, "a")
    rows = [f"a/{index}.pgm,{odd if index == 5 else index % 2}" for index in range(8)]
    (tmp_path / "t.csv").write_text("\n".join(["path,label", *rows]))
    assert_refused(
        convoy("pack", tmp_path / "t.csv", tmp_path / "out"),
        odd,
        "--accept missing" if "#" in odd else "--classes",
    )


def test_refusals_name_their_true_cause(small, tmp_path):
    write_photos(tmp_path, "a")
    out = tmp_path / "out"
    (tmp_path / "t.csv").write_text("path,label,split\na/0.pgm,,train\na/1.pgm,,train\n")
    assert_refused(convoy("pack", tmp_path / "t.csv", out), "no column with labels")
    os.mkfifo(tmp_path / "pipe")
    source = small.parent / "source"
    assert_refused(convoy("pack", source, out, "--classes", tmp_path / "pipe"), "is a pipe")
    assert_refused(convoy("train", "--config", tmp_path / "pipe"), "is a pipe")
    line = train_line(small, out, "--nproc 32")
    assert_refused(run(["sh", "-c", 'ulimit -n 32; exec "$@"', "sh", CONVOY, *line]), "ulimit -Hn")
    (tmp_path / "cifar").mkdir()
    nest = b"\x80\x02}U\x04data" + b"]" * 1000 + b"a" * 999 + b"s."
    (tmp_path / "cifar/data_batch_1").write_bytes(nest)
    assert "64 deep" in errors(convoy("pack", tmp_path / "cifar", out, "--format", "cifar"))[0]


def test_binding_openmps_threads_costs_no_cores(small, tmp_path):
    def ranks_line(name, env):
        log = succeed(convoy(*train_line(small, tmp_path / name, "--max-steps 1"), env=env)).stderr
        return [line for line in log.splitlines() if line.startswith("rank")]

    assert ranks_line("bound", {"OMP_PROC_BIND": "true"}) == ranks_line("free", {})
