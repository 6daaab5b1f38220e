"""A model file's [tensors] and `tensor` layers, where they meet names, classifiers and freezing."""

import pytest
from harness import (
    assert_refused,
    convoy,
    read_safetensors,
    succeed,
    train,
    train_line,
    write_photos,
)

BODY = """{ type = "conv", name = "a", channels = 3 }, { type = "norm", name = "bn" },
  { type = "conv", name = "b", channels = 3 }, { type = "avgpool", global = true }"""
FC = '{ type = "linear", name = "fc" }'
SCALED = f"""{BODY}, {FC}, {{ type = "tensor", name = "scale", shape = [1, 1, 1], initial = 2 }},
  {{ type = "multiply", from = ["fc", "scale"] }}"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notes")
    for name in ("abc", "bca", "wxyz"):
        (folder / f"{name}.txt").write_text("\n".join(name))
        source = write_photos(folder / f"{name}.photos", sorted(name), 4)
        succeed(convoy("pack", source, folder / name, "--classes", folder / f"{name}.txt"))
    return folder


def model_file(folder, layers, notes=""):
    (folder / "own.toml").write_text(f"layers = [{layers}]\n[tensors]\n{notes}\n")
    return folder / "own.toml"


def first_run(data, folder, layers, notes=""):
    model = model_file(folder, layers, notes)
    return train(data / "abc", folder / "first", "--max-steps 1 --batch-size 4", model).folder


def second_run(data, folder, options):
    return convoy(
        *train_line(data, folder / "second", f"{options} --max-steps 2 --batch-size 4", None)
    )


def test_a_tensor_after_the_last_filter_is_not_the_classifier(data, tmp_path):
    first = first_run(data, tmp_path, SCALED, "scale = { frozen = true }")
    log = succeed(second_run(data / "wxyz", tmp_path, f"--init {first} --freeze backbone")).stderr
    assert "the data 4: fc.weight, fc.bias\n" in log
    assert read_safetensors(tmp_path / "second/model.safetensors")[0]["scale"].item() == 2


@pytest.mark.parametrize(
    ("layers", "notes"),
    [
        (f"{BODY}, {FC}", '"fc.bias" = { values = [6, 0, -6] }'),
        (
            f'{BODY}, {{ type = "linear", name = "f1" }}, {FC}',
            '"fc.weight" = { name = "f1.weight" }',
        ),
        (SCALED, ""),
    ],
    ids=["constant", "shared", "scaled"],
)
def test_a_classifier_is_reordered_whole_or_not_at_all(data, tmp_path, layers, notes):
    first = first_run(data, tmp_path, layers, notes)
    assert_refused(second_run(data / "bca", tmp_path, f"--resume-from {first}"), "use --init")
    assert "another order" in succeed(second_run(data / "bca", tmp_path, f"--init {first}")).stderr


def test_a_frozen_classifier_is_not_replaced_and_something_must_train(data, tmp_path):
    notes = '"fc.weight" = { frozen = true }\n"fc.bias" = { frozen = true }'
    first = first_run(data, tmp_path, f"{BODY}, {FC}", notes)
    assert_refused(second_run(data / "wxyz", tmp_path, f"--init {first}"), "freezes fc.weight")
    result = second_run(data / "abc", tmp_path, f"--init {first} --freeze backbone")
    assert_refused(result, "nothing to train")


@pytest.mark.parametrize(
    ("layers", "notes", "words"),
    [
        (f"{BODY}, {FC}", '"a.weight" = { aliases = ["b.weight"] }', "are called b.weight"),
        (
            SCALED,
            'scale = { name = "bn.num_batches_tracked" }',
            "are called bn.num_batches_tracked",
        ),
        (
            SCALED.replace('"scale"', '"fc.bias"').replace("[1, 1, 1]", "[3, 1, 1]"),
            "",
            "called fc.bias",
        ),
        (f'{{ type = "tensor", shape = [3, 8, 8] }}, {BODY}, {FC}', "", "no layer takes the image"),
    ],
    ids=["alias", "counter", "layer", "image"],
)
def test_slips_are_refused(data, tmp_path, layers, notes, words):
    model = model_file(tmp_path, layers, notes)
    assert_refused(convoy(*train_line(data / "abc", tmp_path / "run", "", model)), words)
