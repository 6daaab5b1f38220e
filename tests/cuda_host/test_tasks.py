"""Tags, regression, folds and ensembles on stand-in GPUs."""

import pytest
from clinic import PACKINGS, as_json, pack, write_clinic
from harness import train
from stand_ins import ALL_GPUS, PROGRAM, train_on_gpus


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("multi-label", "--loss focal --mixup 1 --class-weights balanced --tta"),
        ("regression", "--loss huber --stream-data --tta"),
        ("classes", "--loss bce --balanced-sampling"),
    ],
)
def test_a_fold_and_an_ensemble_follow_the_cpu(tmp_path, task, options):
    write_clinic(tmp_path, patients=12, shape=(8, 8))
    data = pack(tmp_path / "labels.csv", tmp_path / "shards", f"{PACKINGS[task]} --folds 3")
    line = f"--fold 1 --global-batch 7 --max-steps 2 --hflip 0.3 --precision fp32 {options}"
    cpu = train(data, tmp_path / "runs/cpu", line)
    gpu = train_on_gpus(data, tmp_path / "runs/gpu", line, ranks=2)
    assert gpu.losses == pytest.approx(cpu.losses, abs=1e-4)
    for key in ("loss", "train_loss"):
        assert gpu.evals[0][key] == pytest.approx(cpu.evals[0][key], abs=1e-4)
    scoring = [
        "eval",
        "--data",
        data,
        "--fold",
        0,
        "--weights",
        tmp_path / "runs",
        "--tta",
        "--batch-size",
        3,
    ]
    on_gpu = as_json(
        *scoring, "--precision", "fp32", "--device", "cuda", program=PROGRAM, env=ALL_GPUS
    )
    assert on_gpu["loss"] == pytest.approx(as_json(*scoring)["loss"], abs=1e-4)
