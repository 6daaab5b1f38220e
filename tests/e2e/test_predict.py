"""What `predict` and `eval` write: tables, mirrored testing, ensembles, and bad files."""

import json
import shutil

import numpy as np
import pytest
from clinic import PACKINGS, TAGS, arrays, as_json, read_table
from harness import assert_refused, convoy, errors, succeed, train, write_photos
from PIL import Image, ImageOps

OUTPUTS = {"classes": ["benign", "malignant"], "multi-label": TAGS, "regression": ["age", "size"]}


@pytest.fixture(scope="module")
def models(tasks, tmp_path_factory):
    """Two runs for each task, which see images at different sizes."""
    root = tmp_path_factory.mktemp("models")
    for task, data in tasks.items():
        train(data, root / task / "a", "--epochs 2")
        train(data, root / task / "b", "--epochs 2 --seed 1 --image-size 12,8 --resize pad")
    return root


def values(folder, task, *arguments, command="predict", **how):
    succeed(convoy(command, *arguments, "--csv", folder / "out.csv", **how))
    rows = read_table(folder / "out.csv")
    return {
        row["name"].split("/")[-1]: [float(row[name]) for name in OUTPUTS[task]] for row in rows
    }


def assert_close(ours, theirs):
    assert list(ours) == list(theirs)
    assert np.allclose(list(ours.values()), list(theirs.values()), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("task", PACKINGS)
def test_the_table_has_the_truth_the_prediction_and_each_output(
    clinic, tasks, models, tmp_path, task
):
    line = ["--data", tasks[task], "--weights", models / task / "a", "--save", tmp_path / "out.h5"]
    found = np.array(list(values(tmp_path, task, *line, command="eval", ranks=2).values()))
    rows, logits = read_table(tmp_path / "out.csv"), arrays(tmp_path / "out.h5")["logits"]
    assert list(rows[0]) == ["name", "truth", "prediction", *OUTPUTS[task]]
    source = {row["image"]: row for row in read_table(clinic)}
    for row, own, logit in zip(rows, found, logits, strict=True):
        known = source[row["name"]]
        if task == "classes":
            assert (row["truth"], row["prediction"]) == (
                known["diagnosis"],
                OUTPUTS[task][own.argmax()],
            )
            assert own == pytest.approx(np.exp(logit) / np.exp(logit).sum(), rel=1e-5)
        elif task == "multi-label":
            assert (row["truth"], row["prediction"]) == (
                known["findings"],
                "|".join(np.array(TAGS)[own > 0.5]),
            )
            assert own == pytest.approx(1 / (1 + np.exp(-logit)), rel=1e-5)
        else:
            assert json.loads(row["truth"]) == [float(known["age"]), float(known["size"])]
            assert json.loads(row["prediction"]) == own.tolist() == pytest.approx(logit)


@pytest.mark.parametrize("task", PACKINGS)
def test_an_ensemble_and_a_mirror_image_are_averaged(clinic, models, tmp_path, task):
    images = clinic.parent / "images"
    (tmp_path / "mirrored").mkdir()
    for path in images.iterdir():
        ImageOps.mirror(Image.open(path)).save(tmp_path / "mirrored" / path.name)
    a, b = (["--weights", models / task / f"{name}/best.safetensors"] for name in "ab")
    each = [
        values(tmp_path, task, *own, folder)
        for own in (a, b)
        for folder in (images, tmp_path / "mirrored")
    ]

    def mean(parts):
        return {name: np.mean([part[name] for part in parts], 0) for name in parts[0]}

    assert_close(values(tmp_path, task, *a, images, "--tta"), mean(each[:2]))
    assert_close(values(tmp_path, task, *a, *b, images), mean(each[::2]))
    assert_close(values(tmp_path, task, "--weights", models / task, images), mean(each[::2]))


def test_shards_files_and_any_ranks_agree(clinic, tasks, models, tmp_path):
    line = ["--weights", models / "regression", "--tta", "--batch-size", 3]
    files = values(tmp_path, "regression", *line, clinic.parent / "images")
    assert_close(values(tmp_path, "regression", *line, clinic.parent / "images", ranks=3), files)
    for ranks, more in [(1, []), (3, ["--split", "train"])]:
        shards = values(tmp_path, "regression", *line, tasks["regression"], *more, ranks=ranks)
        assert (len(shards) > 60) == bool(more)
        assert_close(shards, {name: files[name] for name in shards})


def test_training_can_score_with_the_mirror_image_too(tasks, tmp_path):
    run = train(tasks["regression"], tmp_path, "--epochs 1 --tta")
    line = ["eval", "--data", tasks["regression"], "--weights", tmp_path]
    assert run.evals[0]["mae"] == pytest.approx(as_json(*line, "--tta")["mae"], rel=1e-6)
    assert run.evals[0]["mae"] != pytest.approx(as_json(*line)["mae"], rel=1e-6)


def test_the_output_says_which_weights_it_used(clinic, tasks, models):
    run = models / "classes/a"
    result = succeed(
        convoy("predict", "--weights", run, clinic.parent / "images/0000.png", "--json")
    )
    assert f"{run}/model.safetensors, of step" in result.stderr
    assert "the run's last; its best are in best.safetensors" in result.stderr
    assert json.loads(result.stdout)[0]["weights"] == [f"{run}/model.safetensors"]
    scored = as_json("eval", "--weights", run.parent, "--data", tasks["classes"])
    assert scored["weights"] == [f"{run.parent}/{name}/best.safetensors" for name in "ab"]


def test_weights_that_mean_other_things_are_refused(clinic, tasks, models):
    both = ["--weights", models / "classes/a", "--weights", models / "regression/a"]
    assert_refused(convoy("predict", *both, clinic.parent / "images"), "different tasks")
    assert_refused(convoy("eval", *both[:2], "--data", tasks["regression"]), "--task classes")


def test_an_ensemble_matches_its_members_classes_by_name(tmp_path):
    photos = write_photos(tmp_path / "photos")
    (tmp_path / "order.txt").write_text("c\na\nb\n")
    weights = []
    for name, more in [("one,", []), ("two", ["--classes", tmp_path / "order.txt"])]:
        succeed(convoy("pack", photos, tmp_path / f"{name}-shards", *more))
        run = train(tmp_path / f"{name}-shards", tmp_path / name, "--epochs 20")
        weights += ["--weights", run.folder]
    for entry in as_json("predict", *weights, photos):
        assert entry["top"][0]["class"] == entry["image"].split("/")[-2]
        assert entry["top"][0]["probability"] > 0.6


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_bad_file_is_named_and_costs_no_other_prediction(clinic, models, tmp_path, ranks):
    images = shutil.copytree(clinic.parent / "images", tmp_path / "images")
    line = [
        "--weights",
        models / "classes/a",
        images,
        "--batch-size",
        2,
        "--save",
        tmp_path / "out.h5",
    ]
    expected = values(tmp_path, "classes", *line)
    (images / "0050b.jpg").touch()
    (images / "0119b.png").symlink_to("nowhere")
    result = convoy("predict", *line, "--csv", tmp_path / "out.csv", ranks=ranks)
    (message,) = errors(result)
    assert (result.returncode, "0050b.jpg" in message, "--skip-bad" in message) == (2, True, True)
    assert len(read_table(tmp_path / "out.csv")) == 120
    assert_close(values(tmp_path, "classes", *line, "--skip-bad", ranks=ranks), expected)
    assert {
        len(own)
        for name, own in arrays(tmp_path / "out.h5").items()
        if name in ("names", "logits", "features")
    } == {120}
    assert not list(tmp_path.glob(".*"))


def test_names_stay_text_and_a_users_table_is_not_overwritten(clinic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos = write_photos(tmp_path / "photos", ["=a", 'b,"x"'])
    succeed(convoy("pack", photos, "shards"))
    train("shards", "run", "--max-steps 1")
    names = ["=1+1.png", "@a;b.png", "+x.png", "new\nline.png"]
    for name in names:
        shutil.copy(clinic.parent / "images/0000.png", name)
    succeed(convoy("predict", "--weights", "run", *names, "--csv", "out.csv"))
    rows = read_table(tmp_path / "out.csv")
    assert list(rows[0]) == ["name", "prediction", "'=a", 'b,"x"']
    assert [row["name"] for row in rows[:3]] == [f"'{name}" for name in names[:3]]
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 5
    for header in ("name,label", "name,fold,truth,prediction,a", "name,truth,prediction,a"):
        (tmp_path / "other.csv").write_text(f"{header}\n")
        assert_refused(
            convoy("predict", "--weights", "run", names[0], "--csv", "other.csv"), "another file"
        )
    assert_refused(
        convoy("predict", "--weights", "run", "other.csv"), "the folder that holds the images"
    )
