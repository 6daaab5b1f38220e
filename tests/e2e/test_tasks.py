"""Packing tags and regression targets, as people write them."""

import json
import shlex
import shutil

import numpy as np
import pytest
from clinic import TAGS, arrays, as_json, pack, read_table, write_table
from harness import assert_refused, convoy, refusal, succeed, train, train_line

HOT = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 1], [1, 1, 1], [0, 0, 1]])


@pytest.fixture
def table(clinic, tmp_path):
    """Writes the cells beside the names of the first images."""

    def write(heading, cells, images=None, **dialect):
        paths = [clinic.parent / f"images/{i:04}.png" for i in images or range(len(cells))]
        rows = [[path, *own] for path, own in zip(paths, cells, strict=True)]
        return write_table(tmp_path / "table.csv", [["image", *heading], *rows], **dialect)

    return write


def packed(source, folder, options):
    shard = arrays(pack(source, folder / "shards", options) / "train-00000.h5")
    assert shard["targets"].dtype == np.float32
    return shard["classes"], shard["targets"].tolist()


def tags_of(row, names=TAGS):
    return [name for name, on in zip(names, row, strict=True) if on]


@pytest.mark.parametrize(
    "spell", ["|".join, "; ".join, ", ".join, str, json.dumps, tuple, set, np.array]
)
def test_tags_in_a_cell(table, tmp_path, spell):
    source = table(["labels"], [[spell(tags_of(row))] for row in HOT])
    assert packed(source, tmp_path, "--task multi-label") == (TAGS, HOT.tolist())


def test_tags_between_spaces_may_be_numbers(table, tmp_path):
    source = table(["Target"], [[" ".join(tags_of(row, "012"))] for row in HOT])
    assert packed(source, tmp_path, "--task multi-label") == (list("012"), HOT.tolist())


def test_a_separator_keeps_words_together(table, tmp_path):
    source = table(["tags"], [["dark spot"], ["ring"], [""]])
    found = packed(source, tmp_path, "--task multi-label --tag-separator |")
    assert found == (TAGS[:2], [[1, 0], [0, 1], [0, 0]])


@pytest.mark.parametrize("flags", [("0", "1"), ("", "1.0"), ("False", "True")])
@pytest.mark.parametrize("names", [TAGS[::-1], ["3", "1", "2"]])
def test_a_column_for_each_tag(table, tmp_path, flags, names):
    source = table(names, [[flags[on] for on in row] for row in HOT])
    assert packed(source, tmp_path, "--task multi-label") == (names, HOT.tolist())


def test_a_row_for_each_tag(table, tmp_path):
    images, tags = HOT.nonzero()
    source = table(["label"], [[TAGS[tag]] for tag in tags], images.tolist())
    assert packed(source, tmp_path, "--task multi-label") == (TAGS, HOT[HOT.any(1)].tolist())


def test_lists_of_tags_in_json(clinic, tmp_path):
    records = [
        {"file_name": str(clinic.parent / f"images/{i:04}.png"), "labels": tags_of(row)}
        for i, row in enumerate(HOT)
    ]
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert packed(tmp_path / "all.jsonl", tmp_path, "--task multi-label") == (TAGS, HOT.tolist())


@pytest.mark.parametrize(
    "cells",
    [
        ["0.25", "-3", "1234.5", "1e-3"],
        ["0,25", "-3", "1234,5", "1E-03"],
        ["+0.25", "\u22123", "1,234.5", ".001"],
        ["0,25", "-3,0", "1.234,5", "0,001"],
    ],
)
def test_numbers_as_spreadsheets_write_them(table, tmp_path, cells):
    source = table(["site", "age"], list(zip("abab", cells, strict=True)), delimiter=";")
    expected = np.float32([[0.25], [-3], [1234.5], [0.001]]).tolist()
    assert packed(source, tmp_path, "--task regression") == (["age"], expected)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1,234", "5"], ["'1,234'", "thousands"]),
        (["1,5", "2.5"], ["'1,5'", "'2.5'", "alike"]),
        (["1", "2", "12 kg"], ["'12 kg'", "0002.png", "unit"]),
        (["1", "2", "inf"], ["'inf'", "--skip-bad"]),
        (["1", "2", "NA"], ["missing value", "--skip-bad"]),
    ],
)
def test_a_doubtful_number_is_refused(table, tmp_path, cells, words):
    source = table(["age"], [[cell] for cell in cells])
    assert_refused(convoy("pack", source, tmp_path / "shards", "--task", "regression"), *words)
    assert not (tmp_path / "shards").exists()


def test_a_sample_that_lacks_one_target_is_bad(table, tmp_path):
    source = table(["a", "b"], [[1, 2], [3, ""], [0, 6]])
    options = "--task regression --label-key b,a"
    assert_refused(convoy("pack", source, tmp_path / "shards", *options.split()), "0001.png")
    assert packed(source, tmp_path, f"{options} --skip-bad") == (["b", "a"], [[2, 1], [6, 0]])


@pytest.mark.parametrize(
    ("task", "targets"),
    [
        ("multi-label", HOT * [1, 1, 0]),
        ("regression", HOT * 1e6 + 0.3125),
        ("regression", np.arange(6) / 7),
    ],
)
def test_arrays(tmp_path, task, targets):
    images = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
    np.savez(tmp_path / "all.npz", images=images, targets=targets)
    found = packed(tmp_path / "all.npz", tmp_path, f"--task {task}")[1]
    assert found == np.float32(targets).reshape(6, -1).tolist()


@pytest.mark.parametrize(
    ("heading", "cells", "task"),
    [
        (["label"], [["|".join(tags_of(row)) or "none"] for row in HOT], "multi-label"),
        (TAGS, HOT.tolist(), "multi-label"),
        (["label"], [[i / 3] for i in range(6)], "regression"),
    ],
)
def test_without_a_task_the_first_offer_has_it(table, tmp_path, heading, cells, task):
    offer = refusal(convoy("pack", table(heading, cells), tmp_path / "shards")).splitlines()[1]
    succeed(convoy(*shlex.split(offer, comments=True)[1:]))
    assert as_json("inspect", tmp_path / "shards")["task"] == task


def test_several_columns_of_numbers_need_choosing(clinic, tmp_path):
    result = convoy("pack", clinic, tmp_path / "shards", "--task", "regression")
    assert_refused(result, "--label-key age,size", "--label-key size ")


def test_a_split_without_any_tags_is_not_scored_as_such(table, tmp_path):
    source = table(["split", "tags"], [["train", "a|b"], ["train", "b"], ["test", ""]])
    result = convoy("pack", source, tmp_path / "shards", "--task", "multi-label")
    assert_refused(result, "no image in test has any tag", "--split-names test=none")


def test_other_targets_for_the_same_images_are_another_dataset(table, tmp_path):
    options = ["--task", "regression"]
    succeed(convoy("pack", table(["a"], [[1], [2], [3], [4]]), tmp_path / "one", *options))
    train(tmp_path / "one", tmp_path / "run", "--epochs 1")
    changed = table(["a"], [[1], [2], [3], [5]])
    assert_refused(convoy("pack", changed, tmp_path / "one", *options), "another dataset")
    succeed(convoy("pack", changed, tmp_path / "two", *options))
    again = convoy(*train_line(tmp_path / "two", tmp_path / "run", "--epochs 2"))
    assert_refused(again, "another dataset")


@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_unpacking_and_packing_again_keeps_the_targets(tasks, tmp_path, task):
    succeed(convoy("unpack", tasks[task], tmp_path / "out"))
    keys = ",".join(list(read_table(tmp_path / "out/labels.csv")[0])[2:])
    succeed(
        convoy("pack", tmp_path / "out", tmp_path / "again", "--task", task, "--label-key", keys)
    )
    for name in ("train-00000.h5", "val-00000.h5"):
        before, after = arrays(tasks[task] / name), arrays(tmp_path / "again" / name)
        assert all(
            np.array_equal(before[key], after[key]) for key in ("classes", "targets", "images")
        )


@pytest.mark.parametrize(
    ("task", "options", "words"),
    [
        ("classes", "--loss mse", "ce or bce or focal"),
        ("multi-label", "--loss ce", "bce or focal"),
        ("regression", "--loss focal", "mse or l1 or huber"),
        ("regression", "--class-weights balanced", "for classes and tags"),
        ("regression", "--label-smoothing 0.1", "for classes and tags"),
        ("regression", "--balanced-sampling", "for classes and tags"),
        ("regression", "--best-by auc", "r2, mae, rmse, loss"),
        ("classes", "--bce-sum", "add --loss bce"),
        ("classes", "--huber-delta 2", "--loss huber"),
        ("classes", "--balanced-sampling --class-weights balanced", "twice"),
    ],
)
def test_what_the_task_has_no_use_for_is_refused(tasks, tmp_path, task, options, words):
    assert_refused(convoy(*train_line(tasks[task], tmp_path / "run", options)), words)


def test_tags_with_two_kinds_of_separator_need_a_word(table, tmp_path):
    source = table(["tags"], [["ring; stripe"], ["dark spot, ring"]])
    result = convoy("pack", source, tmp_path / "shards", "--task", "multi-label")
    assert_refused(result, "'dark spot, ring'", "--tag-separator '|;,'")
    found = packed(source, tmp_path, "--task multi-label --tag-separator |;,")
    assert found == (TAGS, [[0, 1, 1], [1, 1, 0]])


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_an_index_is_not_taken_for_the_numbers_of_the_images(clinic, tmp_path, index):
    order = np.random.default_rng(0).permutation(20).tolist()
    for number in order:
        shutil.copy(clinic.parent / f"images/{number:04}.png", tmp_path / f"{number}.png")
    rows = [[row, number, number + 0.5] for row, number in enumerate(order)]
    source = write_table(tmp_path / "t.csv", [[index, "scan", "age"], *rows])
    options = "--task regression --label-key age"
    assert_refused(convoy("pack", source, tmp_path / "shards", *options.split()), "--image-key 2")
    shard = arrays(pack(source, tmp_path / "shards", f"{options} --image-key 2") / "train-00000.h5")
    assert [int(name) + 0.5 for name in shard["names"]] == shard["targets"][:, 0].tolist()
