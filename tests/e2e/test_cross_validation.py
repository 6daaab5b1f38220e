"""Folds and groups: packing them, training each, and summing them up."""

import shutil
import statistics

import numpy as np
import pytest
from clinic import COLUMNS, PACKINGS, arrays, as_json, pack, read_table, write_clinic, write_table
from harness import assert_refused, convoy, succeed, train, train_line
from PIL import Image

FOLDS = "--folds 5 --group-key patient"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_clinic(folder, patients=200, shape=(4, 4))
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def folded(clinic, tmp_path_factory):
    return pack(clinic, tmp_path_factory.mktemp("folded"), f"{PACKINGS['classes']} {FOLDS}")


@pytest.fixture(scope="module")
def runs(folded, tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for fold in range(5):
        options = f"--fold {fold} --epochs 3 --lr 0.002 --best-by auc"
        train(folded, root / str(fold), options, ranks=2 if fold == 1 else 1)
    return root


def patients_of(table, shard):
    patients = {row["image"]: row["patient"] for row in read_table(table)}
    return np.array([patients[name] for name in shard["names"]])


@pytest.mark.parametrize("task", PACKINGS)
def test_folds_are_stratified_and_keep_patients_together(large, tmp_path, task):
    shards = pack(large, tmp_path / "shards", f"{PACKINGS[task]} {FOLDS} --val-fraction 0.2")
    rest, val = (arrays(shards / f"{split}-00000.h5") for split in ("train", "val"))
    assert sorted(rest["names"] + val["names"]) == [row["image"] for row in read_table(large)]
    patients = patients_of(large, rest)
    parts = [set(patients[rest["folds"] == fold]) for fold in range(5)] + [
        set(patients_of(large, val))
    ]
    assert sum(map(len, parts)) == 200
    assert len(set(zip(patients, rest["groups"], strict=True))) == len(set(patients))
    assert len(val["names"]) == pytest.approx(120, abs=6)
    assert np.bincount(rest["folds"]) == pytest.approx(96, abs=6)
    truth = rest.get("targets", rest["labels"])
    for own in [truth[rest["folds"] == fold] for fold in range(5)] + [
        val.get("targets", val["labels"])
    ]:
        # By chance, a mean of 32 patients would be off by 0.18 deviations.
        assert (abs(own.mean(0) - truth.mean(0)) < 0.1 * truth.std(0)).all()


def test_the_seed_alone_decides_the_division(large, tmp_path):
    def folds(name, seed):
        options = f"{PACKINGS['classes']} {FOLDS} --split-seed {seed}"
        return arrays(pack(large, tmp_path / name, options) / "train-00000.h5")["folds"].tolist()

    assert folds("a", 0) == folds("b", 0) != folds("c", 1)
    other = convoy("pack", large, tmp_path / "a", "--label-key", "diagnosis", "--folds", 3)
    assert "--group-key 'patient' keeps them together" in other.stderr
    assert (other.returncode, "another dataset" in other.stderr) == (2, True)


def test_copies_tie_their_patients_together(tmp_path):
    rows = write_clinic(tmp_path, patients=20)
    pairs = [(0, -1), (1, -6), (3, -10), (6, -13)]
    for first, second in pairs:
        shutil.copy(tmp_path / rows[first][0], tmp_path / rows[second][0])
    shards = pack(tmp_path / "labels.csv", tmp_path / "shards", f"{PACKINGS['classes']} {FOLDS}")
    folds = arrays(shards / "train-00000.h5")["folds"]
    assert all(folds[first] == folds[second] for first, second in pairs)
    assert len({(row[1], fold) for row, fold in zip(rows, folds, strict=True)}) == 20


def test_groups_from_an_array_and_from_patients_folders(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (24, 8, 8), np.uint8)
    patients = np.arange(24) // 3
    np.savez(tmp_path / "all.npz", images=images, labels=patients % 2, patient=patients)
    for i, image in enumerate(images):
        (tmp_path / f"scans/p{patients[i]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / f"scans/p{patients[i]}/scan{i % 3}.png")
    write_table(
        tmp_path / "scans/labels.csv", [["patient", "label"], *([f"p{i}", i % 2] for i in range(8))]
    )
    for source in ("all.npz", "scans"):
        shards = pack(
            tmp_path / source, tmp_path / f"{source}-shards", "--folds 4 --group-key patient"
        )
        shard = arrays(shards / "train-00000.h5")
        assert shard["groups"].tolist() == patients.tolist()
        assert sorted(zip(shard["folds"][::3], shard["labels"][::3], strict=True)) == [
            (i // 2, i % 2) for i in range(8)
        ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--folds 41 --group-key patient", "40 group(s), too few for 41 folds"),
        ("--folds 5 --group-key person", "one of patient"),
        ("--group-key patient", "add --folds or --val-fraction"),
        ("--split-seed 3", "nothing is carved"),
    ],
)
def test_a_division_that_cannot_be_is_refused(clinic, tmp_path, options, words):
    line = f"{PACKINGS['classes']} {options}".split()
    assert_refused(convoy("pack", clinic, tmp_path / "shards", *line), words)


@pytest.mark.parametrize("nobody", ["", "NA", "unknown"])
def test_a_missing_group_is_bad_and_a_patient_in_the_sources_val_is_told(tmp_path, nobody):
    rows = write_clinic(tmp_path, patients=8)
    rows[0][1] = nobody
    rows = [[*row, "val" if i in (2, 7) else "train"] for i, row in enumerate(rows)]
    table = write_table(tmp_path / "labels.csv", [[*COLUMNS, "split"], *rows])
    line = [
        "pack",
        table,
        tmp_path / "shards",
        "--label-key",
        "diagnosis",
        "--group-key",
        "patient",
    ]
    assert "0000.png: it has no group" in convoy(*line).stderr
    assert (
        "2 of the source's val image(s) are in groups"
        in succeed(convoy(*line, "--skip-bad")).stderr
    )


def test_a_fold_trains_as_its_own_dataset_would(clinic, folded, tmp_path):
    folds = arrays(folded / "train-00000.h5")["folds"]
    rows = [
        [clinic.parent / row["image"], row["diagnosis"], "val" if fold == 2 else "train"]
        for row, fold in zip(read_table(clinic), folds, strict=True)
    ]
    apart = pack(
        write_table(tmp_path / "t.csv", [["image", "label", "split"], *rows]), tmp_path / "apart"
    )
    options = "--epochs 2 --mean 0.4 --std 0.2 --class-weights balanced --augment crop-flip"
    theirs = train(apart, tmp_path / "theirs", options)
    ours = train(folded, tmp_path / "ours", f"{options} --fold 2 --stage-to {tmp_path}/stage")
    assert (ours.losses, ours.evals) == (theirs.losses, theirs.evals)
    assert_refused(convoy(*train_line(folded, ours.folder, f"{options} --fold 3")), "--fold was 2")
    assert_refused(convoy(*train_line(folded, tmp_path / "x", "--fold 5")), "give 0 to 4")
    assert_refused(convoy(*train_line(apart, tmp_path / "x", "--fold 0")), "--folds")
    scoring = ["eval", "--data", folded, "--weights", ours.folder]
    assert_refused(convoy(*scoring), "--fold I")
    assert "was trained on the images of fold 1" in succeed(convoy(*scoring, "--fold", 1)).stderr
    assert "was trained on" not in succeed(convoy(*scoring, "--fold", 2)).stderr


def test_the_report_gives_mean_and_deviation_and_every_images_prediction(
    clinic, folded, runs, tmp_path
):
    result = succeed(convoy("report", runs, "--csv"))
    *folds, mean, deviation = read_table(result.stdout)
    losses = [as_json("inspect", runs / str(fold))["best"]["loss"] for fold in range(5)]
    assert [row["fold"] for row in folds] == list("01234")
    assert float(mean["best_loss"]) == pytest.approx(statistics.mean(losses), rel=1e-5)
    assert float(deviation["best_loss"]) == pytest.approx(statistics.stdev(losses), rel=1e-5)
    assert f"{statistics.stdev(losses):.4f}" in (runs / "report.html").read_text()

    rows = read_table(runs / "out-of-fold-predictions.csv")
    truth = {row["image"]: row["diagnosis"] for row in read_table(clinic)}
    assert sorted((row["name"], row["truth"]) for row in rows) == sorted(truth.items())
    for fold in (1, 4):
        weights = runs / f"{fold}/best.safetensors"
        succeed(
            convoy(
                "eval",
                "--data",
                folded,
                "--fold",
                fold,
                "--weights",
                weights,
                "--csv",
                tmp_path / "own.csv",
            )
        )
        expected = {
            row["name"]: float(row["malignant"]) for row in read_table(tmp_path / "own.csv")
        }
        found = {row["name"]: float(row["malignant"]) for row in rows if row["fold"] == str(fold)}
        assert found == pytest.approx(expected, abs=1e-5)


def test_a_shells_star_may_name_what_a_report_wrote(runs, tmp_path):
    expected = succeed(convoy("report", runs, "--csv")).stdout
    names = sorted(runs.iterdir())
    assert runs / "report.html" in names
    assert (
        succeed(convoy("report", *names, "--csv", "--html", tmp_path / "page.html")).stdout
        == expected
    )


def test_a_missing_fold_is_named_and_gives_no_partial_file(runs, tmp_path):
    some = [runs / name for name in "0134"]
    result = succeed(convoy("report", *some, "--html", tmp_path / "page.html"))
    assert "4 of 5 folds; unfinished or missing: fold 2" in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


def test_folds_of_other_settings_are_summed_up_apart(clinic, tmp_path):
    data = pack(clinic, tmp_path / "shards", f"{PACKINGS['regression']} --folds 2")
    for name, lr, fold in [("a", 0.01, 0), ("b", 0.02, 1), ("c", 0.02, 0), ("d", 0.01, 1)]:
        train(data, tmp_path / "runs" / name, f"--epochs 1 --lr {lr} --fold {fold}")
    rows = read_table(succeed(convoy("report", tmp_path / "runs", "--csv")).stdout)
    errors = [float(row["best_mae"]) for row in rows]
    assert [row["state"] for row in rows[4::2]] == [
        f"2 of 2 folds with lr={lr}" for lr in (0.01, 0.02)
    ]
    assert errors[4::2] == pytest.approx(
        [(errors[0] + errors[3]) / 2, (errors[1] + errors[2]) / 2], rel=1e-5
    )
    assert len(list(tmp_path.glob("runs/out-of-fold-predictions-?.csv"))) == 2


def test_an_ensemble_of_folds_needs_them_all(clinic, runs, tmp_path):
    for name in "0134":
        (tmp_path / name).symlink_to(runs / name)
    assert_refused(
        convoy("predict", "--weights", tmp_path, clinic.parent / "images"), "lacks fold 2"
    )


def test_a_patient_is_one_group_in_any_class_folder_and_spelling(clinic, tmp_path):
    for i in range(24):
        folder = tmp_path / "photos" / "ab"[i % 2] / ("0" * (i % 2) + str(i // 4))
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(clinic.parent / f"images/{i:04}.png", folder)
    shards = pack(
        tmp_path / "photos", tmp_path / "shards", "--class-level 1 --folds 3 --group-key folder"
    )
    shard = arrays(shards / "train-00000.h5")
    patients = [int(name.split("/")[1]) for name in shard["names"]]
    assert len(set(zip(patients, shard["folds"], strict=True))) == 6
    assert "folds   of 8, 8, 8 samples" in succeed(convoy("inspect", shards)).stdout
