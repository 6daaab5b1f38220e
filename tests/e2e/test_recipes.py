"""The files in recipes/."""

import json
import math
import re
import tomllib

import pytest
from harness import CONVOY, ROOT, Run, assert_refused, convoy, make_shards, run, succeed, train

RECIPES = sorted(ROOT.glob("recipes/*.toml"))


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    return make_shards(tmp_path_factory.mktemp("square"), train=12, test=2, shape=(32, 32, 3))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_names_its_source_its_published_accuracy_and_whether_it_has_run(recipe):
    text = recipe.read_text()
    heading = re.match(r"# Source: (\w.*)\n(?:# .*\n)*?# Published: (?:([\d.]+)%|nothing)", text)
    assert heading
    assert 50 < float(heading[2]) < 100 if heading[2] else "our own trials" in heading[1]
    assert re.search(r"^# (Run|Not run) .*with Convoy", text, re.MULTILINE)
    assert f"| `{recipe.stem}` |" in (ROOT / "docs/recipes.md").read_text()


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_runs(square, tmp_path, recipe):
    line = ["train", "--config", recipe.stem, "--data", square, "--out", tmp_path / "run"]
    if "init" in tomllib.loads(recipe.read_text()):
        train(square, tmp_path / "first", "--max-steps 1 --batch-size 2", "resnet20")
        line += ["--init", tmp_path / "first/model.safetensors"]
    succeed(convoy(*line, "--max-steps", 2, "--batch-size", 2))
    run = Run(tmp_path / "run")
    assert len(run.losses) == 2
    assert all(map(math.isfinite, run.losses))
    assert run.evals[0]["samples"] == 2


def test_a_summed_bce_starts_every_class_at_chance(square, tmp_path):
    options = "--loss bce --bce-sum --lr 0 --max-steps 1 --batch-size 4"
    run = train(square, tmp_path, options)
    assert run.weights["fc2.bias"] == pytest.approx([-math.log(6)] * 6)
    line = ["eval", "--data", square, "--weights", tmp_path / "model.safetensors", "--json"]
    assert json.loads(succeed(convoy(*line)).stdout)["loss"] == pytest.approx(run.evals[0]["loss"])
    assert run.evals[0]["loss"] == pytest.approx(math.log(7) + 5 * math.log(7 / 6), rel=0.2)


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
