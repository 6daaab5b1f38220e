"""What people who come from timm type first."""

import tomllib

import pytest
from harness import Run, assert_refused, convoy, succeed, train, train_line, write_photos


def test_timms_options_mean_ours(carved, tmp_path):
    same = {
        "--opt adamw": ("optimizer", "adamw"),
        "--opt-eps 0.001": ("eps", 0.001),
        "--opt-betas 0.8 0.9": ("betas", [0.8, 0.9]),
        "--sched step --decay-milestones 0.5 0.7": ("milestones", [0.5, 0.7]),
        "--decay-rate 0.5": ("gamma", 0.5),
        "--smoothing 0.1": ("label-smoothing", 0.1),
        "--img-size 8": ("image-size", 8),
        "--scale 0.5 1.0": ("crop-scale", [0.5, 1]),
        "--reprob 0.25": ("random-erasing", 0.25),
        "--drop 0.2": ("dropout", 0.2),
        "--clip-grad 1.5": ("clip-grad-norm", 1.5),
        "--model-ema-decay 0.9": ("ema", 0.9),
        "--eval-metric loss": ("best-by", "loss"),
        "--checkpoint-hist 2": ("keep-last", 2),
    }
    line = f"train --data-dir {carved} --output {tmp_path} --model simple-cnn --epochs 1"
    succeed(convoy(*line.split(), *" ".join(same).split()))
    config = tomllib.loads((tmp_path / "config.toml").read_text())
    assert {key: config[key] for key, _ in same.values()} == dict(same.values())


@pytest.mark.parametrize(
    ("option", "hint"),
    [
        ("--model-ema", "--ema? It takes the decay"),
        ("-b 32", "--batch-size?"),
        ("-j 4", "--workers?"),
        ("--aa rand-m9", "--rand-augment?"),
        ("--input-size 3 224 224", "--image-size?"),
        ("--grad-accum-steps 2", "It divides --batch-size"),
        ("--num-classes 2", "from the data"),
        ("--channels-last", "leave it out"),
        ("--val-fraction 0.2", "`convoy pack`"),
    ],
)
def test_the_others_get_the_right_hint(carved, tmp_path, option, hint):
    assert_refused(convoy(*train_line(carved, tmp_path, option)), hint)


def test_a_folder_of_images_is_no_place_for_a_run(carved, tmp_path):
    photos = write_photos(tmp_path / "photos")
    before = sorted(photos.rglob("*"))
    assert_refused(convoy(*train_line(carved, photos, "--epochs 1")), "a folder of images")
    assert sorted(photos.rglob("*")) == before
    train(carved, photos / "run", "--epochs 1")


def test_a_run_without_a_validation_split_says_so(tmp_path):
    succeed(convoy("pack", write_photos(tmp_path / "photos"), tmp_path / "shards"))
    result = succeed(convoy(*train_line(tmp_path / "shards", tmp_path / "run", "--epochs 1")))
    assert "warning: the data has no validation split" in result.stderr


@pytest.mark.parametrize("nothing", ["none", ""])
def test_a_fork_thaws_what_its_parent_froze(carved, tmp_path, nothing):
    start = train(carved, tmp_path / "start", "--epochs 1")
    frozen = train(
        carved, tmp_path / "frozen", f"--epochs 1 --init {start.folder} --freeze backbone"
    )
    line = ["train", "--resume-from", frozen.folder, "--out", tmp_path / "thawed", "--epochs", 2]
    succeed(convoy(*line, "--freeze", nothing))
    stems = [run.weights["conv1.weight"] for run in (start, frozen, Run(tmp_path / "thawed"))]
    assert (stems[0] == stems[1]).all()
    assert (stems[1] != stems[2]).any()


def test_a_new_classifier_starts_small_however_few_its_outputs(tasks, tmp_path):
    options = "--max-steps 1 --lr 0 --batch-size 4"
    scratch = train(tasks["classes"], tmp_path / "scratch", options, "mobilenetv3_small_100")
    options += f" --init {scratch.folder}"
    tuned = train(tasks["multi-label"], tmp_path / "tuned", options, "mobilenetv3_small_100")
    bounds = [abs(run.weights["classifier.weight"]).max() for run in (scratch, tuned)]
    assert bounds == pytest.approx([2**-0.5, 1024**-0.5], rel=0.01)
