"""--size-schedule."""

import json
import re
import shutil
import tomllib

import pytest
from harness import (
    Run,
    assert_refused,
    assert_same_run,
    convoy,
    read_safetensors,
    succeed,
    train,
    train_line,
    write_photos,
)

# Eight steps an epoch on the small data, so two of the changes fall within one.
SIZES = "--size-schedule 0:8,0.25:12x16,0.5:8,0.875:20"
LINE = f"--global-batch 30 --epochs 2 --augment crop-flip {SIZES}"
NORMLESS = """layers = [
  { type = "conv", channels = 8 }, { type = "silu" }, { type = "maxpool" }, { type = "dropout" },
  { type = "conv", channels = 12 }, { type = "avgpool", global = true }, { type = "linear" },
]"""


@pytest.fixture(scope="module")
def normless(tmp_path_factory):
    """Without batch norm, the ranks that share a batch do not matter."""
    path = tmp_path_factory.mktemp("model") / "normless.toml"
    path.write_text(NORMLESS)
    return path


def sizes_of(run):
    return [(step["height"], step["width"]) for step in run.steps]


def settings_of(run):
    return tomllib.loads((run.folder / "config.toml").read_text())


def test_each_size_holds_from_its_fraction_and_the_weights_have_the_last(small, tmp_path):
    result = succeed(convoy(*train_line(small, tmp_path, LINE, "resnet20")))
    run = Run(tmp_path)
    assert sizes_of(run) == [(8, 8)] * 4 + [(12, 16)] * 4 + [(8, 8)] * 6 + [(20, 20)] * 2
    assert (
        "8x8 from step 1, 12x16 from step 5, 8x8 from step 9, 20x20 from step 15" in result.stderr
    )
    assert [record["step"] for record in run.evals] == [8, 16]
    assert settings_of(run)["image-size"] == 20
    line = ["eval", "--data", small, "--weights", tmp_path / "model.safetensors", "--json"]
    assert json.loads(succeed(convoy(*line)).stdout)["loss"] == pytest.approx(run.evals[-1]["loss"])


@pytest.mark.parametrize(
    "options",
    [
        "--augment imagenet --mixup 1 --cutmix 1 --random-erasing 0.5 --ema 0.5",
        "--augment crop-flip --accumulate 2 --recompute --fusion all --precision bf16",
        "--resize pad --rotate90",
    ],
)
def test_it_trains_as_forks_of_fixed_sizes_do(tmp_path, options):
    write_photos(tmp_path / "photos/train")
    succeed(convoy("pack", tmp_path / "photos", tmp_path / "data"))

    def start(name, more):
        line = f"--global-batch 6 --lr 0.001 {options} {more}"
        return train(tmp_path / "data", tmp_path / name, line, "resnet20")

    whole = start("whole", "--max-steps 9 --size-schedule 0:12,0.33:24x20,0.67:16")
    losses = start("0", "--max-steps 3 --image-size 12").losses
    losses += start("1", f"--max-steps 6 --image-size 24,20 --resume-from {tmp_path}/0").losses
    last = start("2", f"--max-steps 9 --image-size 16 --resume-from {tmp_path}/1")
    assert whole.losses == losses + last.losses
    assert all((whole.weights[key] == value).all() for key, value in last.weights.items())


@pytest.mark.parametrize("step", [3, 4, 5, 14])
def test_resuming_before_at_and_after_a_change_is_bit_for_bit(small, tmp_path, step):
    line = f"{LINE} --checkpoint-every 1 --keep-last 20"
    whole = train(small, tmp_path / "whole", line, "resnet20")
    shutil.copytree(whole.folder, tmp_path / "cut")
    for path in (tmp_path / "cut").glob("checkpoints/step-*"):
        if int(path.stem.removeprefix("step-")) > step:
            path.unlink()
    result = succeed(convoy(*train_line(small, tmp_path / "cut", line, "resnet20")))
    assert f"resume after step {step}," in result.stderr
    assert_same_run(tmp_path / "cut", whole)


def test_the_samples_do_not_depend_on_the_ranks(small, normless, tmp_path):
    line = f"{LINE} --crop-scale 0.3,1 --cutmix 1 --random-erasing 0.5 --lr 0.1"
    alone = train(small, tmp_path / "1", line, normless)
    shared = train(small, tmp_path / "4", f"{line} --workers 1", normless, ranks=4)
    assert sizes_of(shared) == sizes_of(alone)
    assert shared.losses == pytest.approx(alone.losses, abs=1e-5)


def test_the_memory_is_that_of_the_largest_size(small, tmp_path):
    def memory(name, options):
        line = train_line(small, tmp_path / name, f"--max-steps 1 --epochs 9 {options}", "resnet20")
        return re.search(r"([\d.]+ MiB) each", succeed(convoy(*line)).stderr)[1]

    largest = memory("fixed", "--image-size 48 --eval-size 16")
    assert memory("all", "--size-schedule 0:24,0.3:48,0.6:16") == largest
    assert memory("last", "--image-size 16") != largest


def test_the_time_left_counts_the_pixels_to_come(small, normless, tmp_path):
    train(small, tmp_path, "--global-batch 30 --epochs 2 --size-schedule 0:8,0.5:24", normless)
    metrics, jobs = tmp_path / "metrics.jsonl", tmp_path / "jobs.jsonl"
    steps = [
        step | {"images_per_s": 90 if step["height"] == 8 else 10} for step in Run(tmp_path).steps
    ]
    jobs.write_text(jobs.read_text().splitlines(keepends=True)[0])
    for done, seconds in [(5, 3 * 30 / 90 + 8 * 30 / 10), (10, 6 * 30 / 10)]:
        metrics.write_text("".join(json.dumps(step) + "\n" for step in steps[:done]))
        found = json.loads(succeed(convoy("inspect", tmp_path, "--json")).stdout)
        assert found["seconds_left"] == pytest.approx(seconds)


def test_a_trial_follows_the_start_of_the_whole_run(small, normless, tmp_path):
    run = train(small, tmp_path, f"{LINE} --max-steps 5", normless)
    assert sizes_of(run) == [(8, 8)] * 4 + [(12, 16)]


def test_the_stronger_of_a_size_and_a_schedule_holds(small, normless, tmp_path):
    def start(name, text, options=""):
        (tmp_path / f"{name}.toml").write_text(text)
        line = f"--config {tmp_path / name}.toml --max-steps 2 {options}"
        run = train(small, tmp_path / name, line, normless)
        card = read_safetensors(run.folder / "model.safetensors")[1]
        return [step.get("height") for step in run.steps], json.loads(card["image_shape"])[1]

    both = 'size-schedule = ["0:8", "0.5:16"]\nimage-size = 16'
    assert start("a", both) == ([8, 16], 16)
    assert start("b", both, "--image-size 10") == ([None, None], 10)
    assert start("e", both, "--image-size 16") == ([None, None], 16)
    assert start("c", both, "--size-schedule none") == ([None, None], 16)
    assert start("d", both, "--size-schedule 0:6,0.5:10") == ([6, 10], 10)
    again = ["train", "--config", tmp_path / "d/config.toml"]
    assert "already finished" in succeed(convoy(*again)).stderr
    succeed(convoy(*again, "--size-schedule", "0.0:6 0.50:10x10"))
    assert_refused(
        convoy(*again, "--size-schedule", "0:8,0.5:10"), "--size-schedule was 0:6,0.5:10"
    )


def test_a_fork_without_its_parents_schedule_is_repeated_without_it(small, normless, tmp_path):
    train(small, tmp_path / "parent", f"{LINE} --max-steps 2", normless)
    line = ["--resume-from", tmp_path / "parent", "--max-steps", 4, "--image-size", 10]
    succeed(convoy("train", *line, "--out", tmp_path / "fork"))
    succeed(convoy("train", "--config", tmp_path / "fork/config.toml", "--out", tmp_path / "again"))
    assert Run(tmp_path / "again").losses == Run(tmp_path / "fork").losses
    assert "height" not in Run(tmp_path / "again").steps[0]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("resnet20", "128,160", "such as 0:128,0.4:160"),
        ("resnet20", "0:8,0.5:8,12", "0:64x128 for a height and a width"),
        ("resnet20", "0.2:8,0.5:12", "start its fractions at 0"),
        ("resnet20", "0:8,0.5:12,0.5:16", "let them rise"),
        ("resnet20", "0:8,40:12", "below 1"),
        ("resnet20", "0:0", "from 1 to 8192"),
        ("resnet20", ",".join(f"{i / 40}:{8 + i}" for i in range(33)), "at most 32"),
        ("resnet20", "0:8,0.5:12 --image-size 16", "--eval-size"),
        ("simple-cnn", "0:8,0.5:12", "leave out --size-schedule"),
        ("vgg16_bn", "0:8,0.5:32", "8x8 images are too small"),
    ],
)
def test_a_bad_schedule_is_refused_before_anything_is_written(
    small, tmp_path, model, options, words
):
    line = train_line(small, tmp_path / "run", f"--size-schedule {options}", model)
    assert_refused(convoy(*line), words)
    assert not (tmp_path / "run").exists()
