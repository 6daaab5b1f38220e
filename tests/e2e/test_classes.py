"""Every command matches the data's classes with the weights' by name."""

import json

import pytest
from harness import Run, assert_refused, convoy, succeed, train, write_photos

LINE = "--optimizer adam --lr 0.003 --batch-size 8 --threads 1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run on the classes a, b, c, and the same images as b, c, a and as d, e, f."""
    folder = tmp_path_factory.mktemp("classes")
    for name in ("abc", "bca", "def"):
        (folder / f"{name}.txt").write_text("\n".join(name))
        source = write_photos(folder / f"{name}.photos", sorted(name), 16)
        options = ["--val-fraction", 0.25, "--classes", folder / f"{name}.txt"]
        succeed(convoy("pack", source, folder / name, *options))
    assert train(folder / "abc", folder / "run", f"{LINE} --epochs 15").evals[-1]["top1"] == 100
    return folder


def score(folder, data, *options):
    return convoy("eval", "--data", folder / data, "--weights", folder / "run", "--json", *options)


def test_eval_needs_names_or_the_users_word(folder):
    assert json.loads(succeed(score(folder, "bca")).stdout)["top1"] == 100
    assert_refused(score(folder, "def"), "--match-classes")
    for options in (["--match-classes", "position"], ["--classes", folder / "def.txt"]):
        assert json.loads(succeed(score(folder, "def", *options)).stdout)["top1"] == 100
    assert_refused(score(folder, "def", "--match-classes", "number"), "not numbers")


def test_a_list_may_not_shuffle_the_weights_own_names(folder):
    assert_refused(score(folder, "abc", "--classes", folder / "bca.txt"), "the weights' order")
    line = ["predict", "--weights", folder / "run", folder / "abc.photos"]
    assert_refused(convoy(*line, "--classes", folder / "bca.txt"), "the weights' order")


@pytest.mark.parametrize("start", ["--init", "--resume-from"])
@pytest.mark.parametrize(("data", "options"), [("bca", ""), ("def", "--match-classes position")])
def test_a_classifier_is_kept_in_the_datas_order(folder, tmp_path, start, data, options):
    line = f"{LINE} --lr 1e-9 --epochs 16 {start} {folder}/run {options}"
    assert train(folder / data, tmp_path, line).evals[0]["top1"] == 100


def test_other_classes_get_a_new_classifier_or_no_fork(folder, tmp_path):
    line = ["train", "--data", folder / "def", "--out", tmp_path, "--epochs", 16]
    assert_refused(convoy(*line, "--resume-from", folder / "run"), "--init for new classes")
    assert "replaced the classifier" in succeed(convoy(*line, "--init", folder / "run")).stderr
    assert Run(tmp_path).steps


def test_random_filters_are_never_frozen(folder, tmp_path):
    line = ["train", "--data", folder / "abc", "--out", tmp_path, "--init", folder / "run"]
    assert_refused(convoy(*line, "--image-size", 12, "--freeze", "backbone"), "fc1.weight")
