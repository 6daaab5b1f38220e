"""Packing in parts, going on after an interruption, and merging."""

import io
import json
import shutil
import signal
import stat
import tarfile

import h5py
import numpy as np
import pytest
from clinic import PACKINGS
from harness import (
    CONVOY,
    assert_refused,
    convoy,
    errors,
    fault,
    run,
    succeed,
    train,
    train_line,
    write_photos,
)
from pictures import encoded, picture, write_files

MANIFEST = "convoy-manifest.json"


def pack_parts(source, folder, count, options="", which=None):
    for number in reversed(range(count)) if which is None else which:
        succeed(convoy("pack", source, folder, *options.split(), "--part", f"{number}/{count}"))


def merge(source, folder, *options, **how):
    return convoy("pack", source, folder, "--merge", *options, **how)


def essence(folder):
    """All that the manifest says, but for how the samples are cut into shards."""
    succeed(convoy("inspect", folder, "--verify"))
    manifest = json.loads((folder / MANIFEST).read_text())
    for census in manifest["splits"].values():
        census["samples"] = sum(census["samples"])
    return manifest | {"xxh3": "", "origin": "", "shards": []}


def assert_as_if_whole(source, folder, options=""):
    succeed(convoy("pack", source, folder.parent / "whole", *options.split()))
    assert essence(folder) == essence(folder.parent / "whole")
    assert {path.suffix for path in folder.iterdir()} == {".h5", ".json"}


@pytest.fixture
def photos(tmp_path):
    """Sorted by class, so that a part sees only some of them."""
    files = {
        f"{split}/{'abc'[i % 3]}/{i}.jpg": encoded(picture(i + count, 130 + i, 140), "JPEG")
        for split, count in (("train", 24), ("test", 5))
        for i in range(count)
    }
    return write_files(tmp_path / "photos", files)


@pytest.mark.parametrize(("count", "options"), [(1, ""), (4, ""), (3, "--shuffle"), (30, "")])
def test_merged_parts_are_what_one_pack_gives(photos, tmp_path, count, options):
    pack_parts(photos, tmp_path / "shards", count, options)
    assert "now holds 24 train and 5 val" in succeed(merge(photos, tmp_path / "shards")).stdout
    assert_as_if_whole(photos, tmp_path / "shards", options)
    assert "already holds" in succeed(merge(photos, tmp_path / "shards")).stdout
    pack_parts(photos, tmp_path / "shards", count, options, [0])
    assert not (tmp_path / "shards/convoy-parts").exists()


@pytest.mark.parametrize("task", PACKINGS)
def test_every_task_is_packed_in_parts(clinic, tmp_path, task):
    pack_parts(clinic, tmp_path / "shards", 3, PACKINGS[task])
    succeed(merge(clinic, tmp_path / "shards", *PACKINGS[task].split()))
    assert_as_if_whole(clinic, tmp_path / "shards", PACKINGS[task])
    train(tmp_path / "shards", tmp_path / "run", "--max-steps 1")


def test_the_parts_may_lie_within_their_source(photos):
    pack_parts(photos, photos / "shards", 2)
    succeed(merge(photos, photos / "shards"))


def test_copies_of_an_image_stay_on_one_side_of_a_carved_split(tmp_path):
    images = np.tile(np.random.default_rng(0).integers(0, 255, (500, 6, 6), np.uint8), (2, 1, 1))
    np.savez(tmp_path / "a.npz", x=images, y=np.arange(1000) % 2)
    pack_parts(tmp_path / "a.npz", tmp_path / "shards", 2, "--val-fraction 0.2")
    succeed(merge(tmp_path / "a.npz", tmp_path / "shards"))
    sides = {"train": [], "val": []}
    for path in tmp_path.glob("shards/*.h5"):
        with h5py.File(path) as shard:
            sides[path.name.split("-")[0]] += map(bytes, shard["images"][:])
    assert len(sides["val"]) == pytest.approx(200, abs=50)
    assert len(sides["train"]) + len(sides["val"]) == 1000
    assert not set(sides["train"]) & set(sides["val"])


def write_tars(folder, label_of):
    folder.mkdir()
    for number in range(4):
        with tarfile.open(folder / f"train-{number}.tar", "w") as tar:
            for i in range(number * 40, number * 40 + 40):
                for suffix, raw in (("png", encoded(picture(i))), ("cls", b"%d" % label_of(i))):
                    member = tarfile.TarInfo(f"{i:04}.{suffix}")
                    member.size = len(raw)
                    tar.addfile(member, io.BytesIO(raw))
    (folder.parent / "classes.txt").write_text("ant\nbee\ncat\ndog\n")
    return f"--classes {folder.parent}/classes.txt"


def test_a_part_that_is_told_the_classes_reads_only_its_own_tars(tmp_path):
    classes = write_tars(tmp_path / "tars", lambda i: i // 40)
    line = ["pack", tmp_path / "tars", tmp_path / "shards", *classes.split(), "--part", "0/2"]
    succeed(convoy(*line, env=fault("pread", "train-3.tar", times=1e9, log=tmp_path / "reads")))
    assert len((tmp_path / "reads").read_text().splitlines()) <= 2  # for its kind
    pack_parts(tmp_path / "tars", tmp_path / "shards", 2, classes, [1])
    succeed(merge(tmp_path / "tars", tmp_path / "shards"))
    assert_as_if_whole(tmp_path / "tars", tmp_path / "shards", classes)


def test_a_finished_part_is_packed_again_when_its_labels_or_class_names_change(tmp_path):
    tars, shards = tmp_path / "tars", tmp_path / "shards"
    classes = write_tars(tars, lambda i: i % 4)
    pack_parts(tars, shards, 2, classes)
    shutil.rmtree(tars)
    write_tars(tars, lambda i: i % 3)
    pack_parts(tars, shards, 2, classes)
    (tmp_path / "classes.txt").write_text("dog\ncat\nbee\nant\n")
    pack_parts(tars, shards, 2, classes, [0])
    assert_refused(merge(tars, shards), "does not match", "class names")
    (tmp_path / "classes.txt").write_text("ant\nbee\ncat\ndog\n")
    pack_parts(tars, shards, 2, classes)
    succeed(merge(tars, shards))
    assert_as_if_whole(tars, shards, classes)


@pytest.mark.parametrize(("run_length", "is_mixed"), [(1, True), (40, False)])
def test_parts_of_whole_tars_are_only_as_mixed_as_those(tmp_path, run_length, is_mixed):
    classes = write_tars(tmp_path / "tars", lambda i: i // run_length % 4)
    pack_parts(tmp_path / "tars", tmp_path / "shards", 4, f"{classes} --shuffle")
    assert (
        "not mixed" in succeed(merge(tmp_path / "tars", tmp_path / "shards")).stderr
    ) != is_mixed
    assert essence(tmp_path / "shards")["shuffled"] == is_mixed


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A part of two has 4 shards of a megabyte."""
    generator = np.random.default_rng(0)
    files = {
        f"{i % 3}/{i:03}.pgm": b"P5 256 256 255\n" + generator.bytes(256 * 256) for i in range(120)
    }
    return write_files(tmp_path_factory.mktemp("large") / "source", files)


@pytest.mark.parametrize("options", ["--shard-mb 1", "--shard-mb 1 --shuffle"])
def test_a_part_that_is_killed_at_any_write_goes_on(large, tmp_path, options):
    line = ["pack", large, tmp_path / "shards", *options.split(), "--part", "0/2"]
    notes = ""
    for skip in range(200):
        result = convoy(*line, env=fault("fsync", "shards", skip=skip, signal=signal.SIGKILL))
        notes += result.stderr
        if result.returncode == 0:
            break
        assert result.returncode == -signal.SIGKILL, result.stderr
        assert_refused(merge(large, tmp_path / "shards"), "part 1 is missing")
    assert "sample(s) that an earlier attempt read" in notes
    assert "going on after its" in notes
    pack_parts(large, tmp_path / "shards", 2, options, [1])
    succeed(merge(large, tmp_path / "shards"))
    assert_as_if_whole(large, tmp_path / "shards", options)


def test_a_part_does_not_read_again_what_it_has_read(large, tmp_path):
    line = ["pack", large, tmp_path / "shards", "--threads", 1, "--part", "0/1"]
    bad = shutil.copytree(large, tmp_path / "source") / "2/110.pgm"
    line[1], whole = tmp_path / "source", bad.read_bytes()
    bad.write_bytes(whole[:100])
    assert "1 of the 120 samples are bad" in errors(convoy(*line))[0]
    bad.write_bytes(whole)
    with (tmp_path / "shards/convoy-parts/0-of-1/journal").open("ab") as journal:
        journal.write(b"a torn end" * 9)
    succeed(convoy(*line, env=fault("pread", ".pgm", times=1e9, log=tmp_path / "reads")))
    sizes = [int(row.split()[1]) for row in (tmp_path / "reads").read_text().splitlines()]
    assert sizes.count(len(whole)) == 4
    succeed(merge(line[1], tmp_path / "shards"))
    assert_as_if_whole(line[1], tmp_path / "shards")


def test_a_merge_that_is_killed_is_no_dataset_until_it_is_repeated(photos, tmp_path):
    shards = tmp_path / "shards"
    pack_parts(photos, shards, 3)
    killed = merge(photos, shards, env=fault("fsync", "shards", signal=signal.SIGKILL))
    assert killed.returncode == -signal.SIGKILL
    assert (shards / "train-00000.h5").exists()
    assert_refused(convoy(*train_line(shards, tmp_path / "run")), "--merge")
    succeed(merge(photos, shards))
    assert_as_if_whole(photos, shards)


def test_missing_parts_are_named_and_nothing_trains(photos, tmp_path):
    shards = tmp_path / "shards"
    assert_refused(merge(photos, shards), "no parts")
    pack_parts(photos, shards, 5, which=[0, 2, 4])
    (shards / "convoy-parts/4-of-5/part.json").write_text("{}")
    assert_refused(
        merge(photos, shards), "part 1,3 are missing", "part 4 is unfinished", "--part 1/5"
    )
    assert_refused(convoy(*train_line(shards, tmp_path / "run")), "in parts", "--merge")
    assert_refused(convoy(*train_line(shards / "convoy-parts/0-of-5", tmp_path / "run")), MANIFEST)
    assert_refused(convoy("pack", photos, shards), "in parts")
    pack_parts(photos, shards, 5, which=[1, 3, 4])
    (shards / "convoy-parts/2-of-5/train-00000.h5").unlink()
    assert_refused(merge(photos, shards), "part 2/5 has lost")
    pack_parts(photos, shards, 5, which=[2])
    succeed(merge(photos, shards))


def test_a_part_that_does_not_match_is_named(photos, tmp_path):
    shards = tmp_path / "shards"
    pack_parts(photos, shards, 3, "--short-side 135", [0])
    pack_parts(photos, shards, 3, which=[1, 2])
    assert_refused(merge(photos, shards), "part 0/3 does not match", "--short-side was 135")
    (photos / "train/a/0.jpg").rename(photos / "train/b/0.jpg")
    pack_parts(photos, shards, 3, which=[0])
    assert_refused(merge(photos, shards), "part 0/3 does not match", "other files, labels")
    pack_parts(photos, shards, 3, which=[1, 2])
    assert_refused(merge(photos, shards, "--shuffle"), "--shuffle was false")
    assert_refused(merge(tmp_path, shards), f"it is of {photos}")
    pack_parts(photos, shards, 2, which=[0])
    assert_refused(merge(photos, shards), "part 0/2", "different divisions")
    shutil.rmtree(shards / "convoy-parts/0-of-2")
    succeed(merge(photos, shards))


def test_parts_whose_pixels_differ_are_not_merged(tmp_path):
    source = write_photos(tmp_path / "source", "ab", 4)
    (source / "b/3.pgm").write_bytes(b"P5 9 9 255\n" + bytes(81))
    pack_parts(source, tmp_path / "shards", 2)
    assert_refused(merge(source, tmp_path / "shards"), "part 1/2", "sizes", "--store jpeg")
    pack_parts(source, tmp_path / "shards", 2, "--store jpeg")
    succeed(merge(source, tmp_path / "shards"))


def test_another_dataset_is_left_alone(photos, small, tmp_path):
    shards = shutil.copytree(small, tmp_path / "shards")
    assert_refused(convoy("pack", photos, shards, "--part", "0/2"), "holds shards already")
    assert_refused(merge(photos, shards), "not merged from")
    assert essence(shards) == essence(small)


def test_all_shards_are_as_private_as_any_parts_source(photos, tmp_path):
    (photos / "train/c/23.jpg").chmod(0o600)
    pack_parts(photos, tmp_path / "shards", 3)
    succeed(merge(photos, tmp_path / "shards"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("shards/*")} == {0o600}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *((f"--part {part}", "I/N") for part in ("2/2", "1", "a/b", "0/0", "/", "0/99999")),
        ("--part 0/2 --folds 2", "--folds"),
        ("--part 0/2 --merge", "keep one"),
    ],
)
def test_bad_options_are_refused(photos, tmp_path, options, words):
    assert_refused(convoy("pack", photos, tmp_path / "shards", *options.split()), words)
    assert not (tmp_path / "shards").exists()


def test_packing_needs_few_descriptors_and_any_threads_give_the_same_bytes(large, tmp_path):
    for threads in (1, 3):
        line = ["pack", large, tmp_path / str(threads), "--shuffle", "--shard-mb", 1]
        succeed(run(["prlimit", "--nofile=56", CONVOY, *line, "--threads", threads]))
    assert (tmp_path / "1" / MANIFEST).read_text() == (tmp_path / "3" / MANIFEST).read_text()
