"""The files in recipes/."""

import math
import re

import pytest
from harness import ROOT, Run, convoy, make_shards, succeed

RECIPES = sorted(ROOT.glob("recipes/*.toml"))


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    return make_shards(tmp_path_factory.mktemp("square"), train=12, test=2, shape=(32, 32, 3))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_runs_and_names_its_published_accuracy(square, tmp_path, recipe):
    assert re.search(r"^#.*\d%", recipe.read_text(), re.MULTILINE)
    line = ["train", "--config", recipe, "--data", square, "--out", tmp_path]
    succeed(convoy(*line, "--max-steps", 2, "--batch-size", 2))
    run = Run(tmp_path)
    assert len(run.losses) == 2
    assert all(map(math.isfinite, run.losses))
    assert run.evals[0]["samples"] == 2


def test_the_resnet9_has_its_sources_parameters():
    line = ["plan", "--model", ROOT / "recipes/models/resnet9.toml", "--image-size", 32]
    assert "6,573,120" in succeed(convoy(*line, "--classes", 10)).stdout
