"""The files in recipes/."""

import math
import re

import pytest
from harness import CONVOY, ROOT, Run, assert_refused, convoy, make_shards, run, succeed

RECIPES = sorted(ROOT.glob("recipes/*.toml"))


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    return make_shards(tmp_path_factory.mktemp("square"), train=12, test=2, shape=(32, 32, 3))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_names_its_source_and_published_accuracy(recipe):
    heading = re.match(r"# Source: \w.*\n(?:# .*\n)*?# Published: ([\d.]+)%", recipe.read_text())
    assert heading
    assert 50 < float(heading[1]) < 100


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_runs(square, tmp_path, recipe):
    line = ["train", "--config", recipe.stem, "--data", square, "--out", tmp_path]
    succeed(convoy(*line, "--max-steps", 2, "--batch-size", 2))
    run = Run(tmp_path)
    assert len(run.losses) == 2
    assert all(map(math.isfinite, run.losses))
    assert run.evals[0]["samples"] == 2


def test_a_file_beats_a_recipe_of_its_name_but_a_folder_does_not(square, tmp_path):
    (tmp_path / "fashion-mnist").mkdir()
    (tmp_path / "fashion-mnist.toml").write_text('model = "resnet20"')
    for config, model in [("fashion-mnist", "simple-cnn"), ("fashion-mnist.toml", "resnet20")]:
        line = ["train", "--config", config, "--data", square, "--out", model, "--batch-size", 2]
        succeed(run(["env", "-C", tmp_path, CONVOY, *line, "--max-steps", 1]))
        assert f'model = "{model}"' in (tmp_path / model / "config.toml").read_text()


def test_an_unknown_name_lists_the_recipes():
    assert_refused(convoy("train", "--config", "imagenet"), *(path.stem for path in RECIPES))


def test_the_resnet9_has_its_sources_parameters():
    line = ["plan", "--model", ROOT / "recipes/models/resnet9.toml", "--image-size", 32]
    assert "6,573,120" in succeed(convoy(*line, "--classes", 10)).stdout
