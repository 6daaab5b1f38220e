"""`pack` finds the one reading that explains a source, or stops and offers each."""

import json
import re
import shlex

import famous
import h5py
import numpy as np
import pytest
from harness import ROOT, assert_refused, convoy, refusal, succeed, train
from layouts import (
    KINDS,
    TEST,
    TRAIN,
    TWO,
    VAL,
    build,
    expect,
    images,
    jsonl,
    kind,
    lines,
    offers,
    packed,
    pixels,
    samples,
    side,
)
from sources import (
    FLAT,
    NUMBERED,
    PLAIN,
    SORTED,
    SORTED_TWO,
    SPLIT,
    UNCLEAR,
    labelled,
    listed,
    number,
    saved,
    stack,
)

pytestmark = pytest.mark.usefixtures("within")


@pytest.mark.parametrize("name", PLAIN)
def test_a_source_with_one_reading(tmp_path, name):
    files, expected, left_out = PLAIN[name]
    build(tmp_path / "data", files)
    before = sorted(tmp_path.rglob("*"))
    told = succeed(convoy("pack", "data", "out", "--dry-run")).stdout
    assert sorted(tmp_path.rglob("*")) == before
    assert left_out in "".join(re.findall("left out: .*", told))
    assert (
        " and ".join(f"{len(expected[s])} {s}" for s in ("train", "val", "test") if s in expected)
        in told
    )
    assert packed("data", "out") == expected


@pytest.mark.parametrize("name", UNCLEAR)
def test_an_unclear_source_gets_a_working_command_for_each_reading(tmp_path, name):
    files, words, expected = UNCLEAR[name]
    build(tmp_path / "my data", files)
    result = convoy("pack", "my data", "out")
    assert words in refusal(result).splitlines()[0]
    assert not (tmp_path / "out").exists()
    readings = [
        packed(source, f"out{n}", *options)
        for n, (_, source, _, *options) in enumerate(offers(result))
    ]
    assert expected in readings


def manual():
    return [
        shlex.split(line)[1:]
        for line in re.findall(r"`(convoy pack [^`]+)`", (ROOT / "docs/layouts.md").read_text())
    ]


@pytest.mark.parametrize("line", manual(), ids=lambda line: line[1])
def test_the_manuals_line_for_a_well_known_dataset(tmp_path, line):
    files, expected = getattr(famous, line[1].lower().replace("-", "_"))()
    build(tmp_path / line[1], files)
    if len(line) > 3:
        refusal(convoy(*line[:3]))
    assert packed(*line[1:]) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", "elk\nfox\nowl\n"),
        ("names.txt", "2 owl\n0 elk\n1 fox\n"),
        ("names.txt", "elk,fox,owl"),
        ("names.csv", "class_name\nelk\nfox\nowl\n"),
        ("names.csv", "name,count,class_id\nowl,7,2\nelk,5,0\nfox,6,1\n"),
        ("names.json", json.dumps(KINDS)),
        ("names.json", json.dumps(dict(enumerate(KINDS)), indent=1)),
        ("names.json", json.dumps({name: k for k, name in enumerate(KINDS)})),
        ("names.json", json.dumps({"model_type": "x", "id2label": dict(enumerate(KINDS))})),
    ],
)
def test_class_names_in_every_form(tmp_path, name, content):
    build(tmp_path / "data", FLAT | {"t.csv": labelled(TRAIN, number), name: content})
    assert packed("data/t.csv", "given", "--classes", f"data/{name}") == expect()
    assert packed("data", "found") == expect()


@pytest.mark.parametrize("title", ["", "My digits\n\n"])
def test_pixels_as_numpy_saves_them(tmp_path, title):
    header = title + ",".join(["label", *(f"px{n}" for n in range(64))])
    rows = [[i % 3, *pixels(i, 1).flat] for i in TRAIN]
    np.savetxt("t.csv", rows, delimiter=",", header=header, comments="")
    assert packed("t.csv", "out") == expect(label=number)


def test_a_stray_word_in_a_one_hot_column_is_named(tmp_path):
    rows = lines(lambda i: f"p{i},{i % 2:e},{1 - i % 2:e}", TRAIN, "image,odd,even")
    build(tmp_path, FLAT | {"t.csv": rows, "bad.csv": rows.replace(f"p1,{1:e}", "p1,NA")})
    assert packed("t.csv", "out") == expect(label=lambda i: ["even", "odd"][i % 2])
    assert_refused(convoy("pack", "bad.csv", "more"), "the column odd", "'NA'")


def test_a_table_by_itself_keeps_to_its_images_folders(tmp_path):
    build(
        tmp_path, SPLIT | {"t.csv": lines(lambda i: f"{side(i)}/{kind(i)}/p{i}.png,{kind(i)}", TWO)}
    )
    assert packed("t.csv", "out") == expect(TWO)


def test_a_name_that_two_folders_have_is_not_guessed(tmp_path):
    build(tmp_path, NUMBERED | {"t.csv": lines(lambda i: f"{i + 1},{kind(i)}", TRAIN, "id,label")})
    result = convoy("pack", "t.csv", "out")
    assert_refused(result, "both train/1.png and test/1.png")
    assert packed("t.csv", "out", "--ignore", "test") == expect()


@pytest.mark.parametrize(
    "files",
    [
        FLAT
        | {
            "t.csv": labelled(TRAIN, lambda i: f"{kind(i)},train", "file,label,split")
            + "p3.png,elk,val\n"
        },
        SORTED_TWO | {"train.txt": listed(TWO), "test.txt": listed(TEST)},
    ],
)
def test_a_file_in_two_splits_is_refused(tmp_path, files):
    assert_refused(convoy("pack", build(tmp_path / "data", files), "out"), "is in two splits")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.parquet", b"PAR1....", "Parquet"),
        ("a.mat", b"MATLAB 5.0", "MATLAB"),
        ("a.tfrec", b"\1\0", "TFRecord"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, kind):
    for source in (build(tmp_path / "data", {name: content}), tmp_path / "data" / name):
        assert_refused(convoy("pack", source, "out"), f"{name} is a {kind} file")


@pytest.mark.parametrize(
    "option",
    [
        "--label-key=y",
        "--image-key=x",
        "--layout=nchw",
        "--image-shape=8,8",
        "--first-label=1",
        "--quality=50",
        "--value-range=0,4095",
        "--bits=8",
        "--ignore=elk,yak",
        "--tables=t.csv",
        "--split-key=fold",
        "--split-names=holdout=test",
        "--format=table",
    ],
)
def test_an_option_without_effect_is_an_error(tmp_path, option):
    assert_refused(
        convoy("pack", build(tmp_path / "data", SORTED), "out", option), option.split("=")[0]
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "option",
    [
        "--exif=ignore",
        "--alpha=drop",
        "--top-folders=splits",
        "--class-level=1",
        "--label-pattern=(.)",
    ],
)
def test_an_option_for_files_is_an_error_with_arrays(tmp_path, option):
    build(tmp_path, {"a.npz": saved(x=stack(TRAIN), y=np.arange(12) % 3)})
    assert_refused(convoy("pack", "a.npz", "out", option), option.split("=")[0], "no effect")


def test_runs_and_shards_inside_a_source_are_no_part_of_it(tmp_path):
    source = build(tmp_path / "data", SPLIT)
    succeed(convoy("pack", source, source / "shards"))
    train(source / "shards", source / "run", "--max-steps 2 --batch-size 4")
    build(source / "run/wandb", images(lambda i: f"media/{i}.png", VAL))
    assert packed(source, "out") == expect(TWO)


def test_an_unpacked_test_split_is_still_one(tmp_path):
    succeed(convoy("pack", build(tmp_path / "data", SPLIT), "first"))
    succeed(convoy("unpack", "first", "images"))
    assert packed("images", "second") == samples("first")
    with h5py.File("second/val-00000.h5") as shard:
        assert shard.attrs["val_is_test"] == 1


def test_a_sources_records_count_for_its_cache(tmp_path):
    files = FLAT | {
        "metadata.jsonl": jsonl(lambda i: {"file_name": f"p{i}.png", "label": kind(i)}, TRAIN)
    }
    line = "--max-steps 1 --batch-size 4 --data-cache cache"
    assert train(build(tmp_path / "data", files), "a", line).weights["fc2.bias"].size == 3
    build(tmp_path / "data", {"metadata.jsonl": files["metadata.jsonl"].replace("owl", "fox")})
    assert train("data", "b", line).weights["fc2.bias"].size == 2
