"""Image folders, archives of them and tables, as people have them."""

import io
import os
import shutil
import signal
import tarfile

import h5py
import pytest
from harness import (
    assert_refused,
    contents,
    convoy,
    fault,
    make_images,
    succeed,
    train,
    train_line,
)
from pictures import Packed, encoded, pack, picture, write_files

CLEAN = {"train/cat/a.png": 0, "train/cat/b.png": 1, "train/été/c.png": 2, "val/été/d.png": 3}
EXPECTED = {"train": [("cat", 0), ("cat", 1), ("été", 2)], "val": [("été", 3)]}

TWO = {"train/cat/1.png": 0, "train/dog/1.png": 2}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


def test_litter_links_and_nesting(source, tmp_path):
    litter = ["Train/.ipynb_checkpoints/x.png", "Train/cat/._a.PNG", "__MACOSX/Train/cat/a.png"]
    files = {"Train/cat/a.PNG": 0, "Train/cat/more of it/b.png": 1, "Train/cat/Thumbs.db": b"x"}
    write_files(source, files | dict.fromkeys(litter, 9) | {"README": "", "Train/docs/a.txt": "Hi"})
    write_files(tmp_path / "elsewhere", {"summer/c.png": 2, "held/été/d.png": 3})
    (source / "Train/été").symlink_to(tmp_path / "elsewhere/summer")
    (source / "Validation").symlink_to(tmp_path / "elsewhere/held")
    (source / "Train/cat/loop").symlink_to("..")
    packed = Packed(source)
    assert packed.seeds() == EXPECTED
    assert all(words in packed.notes for words in ["left out: 6 other file(s)", "loop"])


@pytest.mark.parametrize("link", ["val", "train/dog", "train/cat/more", "val_labels.csv"])
@pytest.mark.parametrize("target", ["/absent/held", "itself"])
def test_a_dangling_link_is_refused(source, tmp_path, link, target):
    write_files(source, {"train/cat/a.png": 0, "train/cow/b.png": 1})
    (source / link).symlink_to(source / link if target == "itself" else target)
    assert_refused(pack(source, "--skip-bad"), f"{source / link} is a link", "remove the link")
    assert not list(tmp_path.glob("shards/*"))


def test_a_dangling_link_is_refused_though_the_rest_is_in_the_cache(source, tmp_path):
    write_files(source, {"train/cat/a.png": 0, "train/cow/b.png": 1})
    options = f"--global-batch 2 --max-steps 1 --data-cache {tmp_path}/cache"
    train(source, tmp_path / "first", options)
    (source / "val").symlink_to("../absent")
    assert_refused(convoy(*train_line(source, tmp_path / "second", options)), "val is a link")


def test_a_dangling_image_is_a_bad_sample(source):
    write_files(source, CLEAN)
    (source / "val/été/gone.png").symlink_to("nowhere")
    result = pack(source)
    assert result.returncode == 2
    assert "gone.png is a link to nowhere" in result.stderr
    assert Packed(source, "--skip-bad").seeds() == EXPECTED


def test_an_archives_links_are_followed_or_refused(source, tmp_path):
    write_files(source, {"train/cat/a.png": 0, "train/cow/b.png": 1})
    (source / "train/cat/b.png").symlink_to("c.png")
    (source / "train/cat/c.png").symlink_to("a.png")
    (source / "train/cat/loop").symlink_to("..")
    archive = tmp_path / "all.tar"
    shutil.make_archive(tmp_path / "all", "tar", source)
    assert Packed(archive).seeds() == {"train": [("cat", 0)] * 3 + [("cow", 1)]}
    (source / "val").symlink_to("/absent/held")
    shutil.make_archive(tmp_path / "all", "tar", source)
    assert_refused(convoy("pack", archive, tmp_path / "more"), "val in", "/absent/held")


@pytest.mark.parametrize("link", [h5py.SoftLink("/absent"), h5py.ExternalLink("absent.h5", "/x")])
def test_a_dangling_link_within_hdf5_is_refused(tmp_path, link):
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["x_train"], file["y_train"] = make_images(6, (12, 10), 6, 0)
        file["x_val"] = link
    assert_refused(pack(tmp_path / "all.h5"), "x_val in", "leads nowhere")


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zip"])
def test_an_archive_with_a_wrapper_gives_the_folders_shards(source, tmp_path, kind):
    write_files(source / "wrapper", CLEAN)
    succeed(convoy("pack", source / "wrapper", tmp_path / "plain"))
    archive = shutil.move(
        shutil.make_archive(tmp_path / "all", kind, source), tmp_path / "download"
    )
    assert Packed(archive).seeds() == EXPECTED
    assert sorted(contents(tmp_path / "shards").values()) == sorted(
        contents(tmp_path / "plain").values()
    )
    end = tarfile.open(archive).getmembers()[-1].offset if kind == "tar" else -300  # noqa: SIM115
    archive.write_bytes(archive.read_bytes()[:end])
    assert convoy("pack", archive, tmp_path / "cut").returncode == 2


def test_members_and_classes_never_become_paths_outside(tmp_path):
    (tmp_path / "deep").mkdir()
    with tarfile.open(tmp_path / "deep/all.tar.gz", "w:gz") as tar:
        for name in ["a/1.png", "b/2.png", "../escape/3.png", "c/../../4.png"]:
            member = tarfile.TarInfo(name)
            member.size = len(content := encoded(picture(0)))
            tar.addfile(member, io.BytesIO(content))
    (tmp_path / "names").write_text("a\nb\n")
    assert Packed(tmp_path / "deep/all.tar.gz").classes == ["a", "b"]
    names = ["../../up", "/abs", "..", "_..", "a" * 999]
    table = "".join(f"{i}.png,{name}\n" for i, name in enumerate(names))
    write_files(tmp_path / "two", {f"{i}.png": i for i in range(5)} | {"t.csv": table})
    packed = Packed(tmp_path / "two/t.csv")
    assert packed.classes == sorted(names)
    assert len({name for name, _ in packed.seeds()["train"]}) == 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deep", "names", "two"]


def test_numbers_sort_as_in_torchvision_unless_listed(source, tmp_path):
    write_files(source, {f"{name}/a.png": name for name in (2, 10, 1)})
    packed = Packed(source)
    assert (packed.classes, "sorted as text" in packed.notes) == (["1", "10", "2"], True)
    shutil.rmtree(packed.folder), shutil.rmtree(packed.unpacked)
    (tmp_path / "order").write_bytes("1\r\n2\r\n10\r\n".encode("utf-8-sig"))
    packed = Packed(source, "--classes", tmp_path / "order")
    assert (packed.classes, packed.seeds()["train"]) == (
        ["1", "2", "10"],
        [("1", 1), ("10", 10), ("2", 2)],
    )


def test_a_class_called_train(source):
    assert Packed(write_files(source, {"bus/a.png": 0, "train/b.png": 1})).classes == [
        "bus",
        "train",
    ]


@pytest.mark.parametrize(
    "files",
    [
        {
            "LOC_val_solution.csv": "ImageId,PredictionString\nd,été 1 2 3 4 été 5 6 7 8\n",
            "in/val/d.JPEG": 3,
        },
        {"in/val/val_annotations.txt": "d.png\tété\t0\t1\t2\t3\n", "in/val/images/d.png": 3},
    ],
)
def test_a_flat_val_takes_its_labels_from_a_table(source, files):
    train = {f"in/{name}": seed for name, seed in CLEAN.items() if "train" in name}
    packed = Packed(write_files(source, train | files | {"in/test/e.png": 4}))
    assert packed.seeds() == EXPECTED
    assert "which have no labels" in packed.notes


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (TWO | {"val/1.png": 1}, "--labels"),
        (TWO | {"val/1.png": 1, "val.csv": "file,label\n1.png,65\n"}, "'65' is in val or test"),
        (TWO | {"val/cats/1.png": 1}, "did you mean cat?"),
        ({"train/steam/1.png": 0, "bus/1.png": 1}, "--top-folders classes"),
        ({"val/a/1.png": 0, "test/a/1.png": 1}, "no train folder"),
        (
            {"a/1.png": 0, "a/2.png": 1, "b/3.png": 2, "t.csv": "a/1.png,x\na/2.png,y\n"},
            "--format table",
        ),
        ({"a/1.png": 0, "b/2.png": 1, "more.h5": "x"}, "--format folder"),
        (
            {"1.png": 0, "2.png": 1, "t.csv": "file,hue,shape\n1.png,red,round\n2.png,blue,flat\n"},
            "--label-key shape",
        ),
        ({"1.png": 0, "2.png": 1, "t.csv": "1.png,Cat\n2.png,cat\n"}, "spell them alike"),
        ({"1.png": 0, "t.csv": "1.png,a\n1.png,b\n"}, "different labels"),
    ],
)
def test_what_is_ambiguous_names_its_cause(source, files, words):
    assert_refused(pack(write_files(source, files)), words)
    assert not (source.parent / "shards").exists()


def test_a_carved_val_is_stratified_and_leaves_test_alone(source):
    files = {f"train/{'ab'[i >= 20]}/{i:02}.png": i for i in range(30)} | {"test/a/x.png": 30}
    seeds = Packed(write_files(source, files), "--val-fraction", 0.2).seeds()
    assert [name for name, _ in seeds["val"]] == list("aaaabb")
    assert sorted(seed for _, seed in seeds["train"] + seeds["val"]) == list(range(30))
    assert seeds["test"] == [("a", 30)]


TABLE = """path,label,split
im/a.png,cat,train
im/b.png,cat,train
im/c.png,été,train
im/d.png,été,val
"""


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        ("sep=;\n" + TABLE.replace(",", ";")).encode(),
        TABLE.replace(",", "\t").encode("utf-16"),
        ("My photos,,\n,,\n" + TABLE.replace("\n", ",,\r\r")).encode(),
        TABLE.replace("im/", "C:\\Users\\me\\im\\").replace(",", " , ").encode(),
        TABLE.replace("im/", "").replace(".png", "").replace("cat", '"cat"').encode(),
        TABLE.split("\n", 1)[1].encode(),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(TABLE.split())).encode(),
    ],
)
def test_a_table_as_spreadsheets_save_it(source, saved):
    images = {f"im/{name}.png": seed for seed, name in enumerate("abcd")}
    assert (
        Packed(write_files(source, images | {"labels.csv": saved}) / "labels.csv").seeds()
        == EXPECTED
    )


def test_a_table_may_not_announce_a_quote_as_its_separator(source):
    write_files(source, {"im/a.png": 0, "labels.csv": b'sep="\n"im/a.png" x"cat\n'})
    assert_refused(pack(source / "labels.csv"), "labels.csv", "a quote cannot separate cells")


@pytest.mark.parametrize("named", ["labels.csv", "."])
@pytest.mark.parametrize("encoding", ["cp1252", "cp850", "utf-16le"])
def test_a_table_in_another_encoding_needs_its_name(source, encoding, named):
    images = {f"im/{name}.png": seed for seed, name in enumerate("abcd")}
    write_files(source, images | {"labels.csv": TABLE.encode(encoding)})
    assert_refused(pack(source / named), "labels.csv is not UTF-8", "--encoding")
    assert Packed(source / named, "--encoding", encoding).seeds() == EXPECTED


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_quotes_that_a_person_typed_end_with_their_cell(source, delimiter):
    table = """"My" photos
path,label,note
a.png,5" nail,"Rex" asleep
b.png,"big" cat,said "no"
c.png,"one ""two"" three","on
two lines"
d.png,dog,"big" "wet"
"""
    images = {f"{name}.png": seed for seed, name in enumerate("abcd")}
    write_files(source, images | {"labels.csv": table.replace(",", delimiter)})
    labels = ['5" nail', "big cat", 'one "two" three', "dog"]
    assert Packed(source).seeds() == {"train": [(name, seed) for seed, name in enumerate(labels)]}


def test_prose_in_another_encoding_is_no_obstacle(source):
    write_files(source, {"a/1.png": 1, "b/2.png": 2, "notes.txt": "© Zoë, 2020".encode("cp1252")})
    assert Packed(source).seeds() == {"train": [("a", 1), ("b", 2)]}


def test_a_class_folder_in_another_encoding_needs_its_name(source):
    latin = os.fsdecode("été".encode("cp1252"))
    write_files(source, {f"cat/{latin}.png": 1, f"{latin}/2.png": 2})
    assert_refused(pack(source), r"\xe9t\xe9", "--encoding")
    assert_refused(pack(source, "--encoding", "western"), "iconv -l")
    assert Packed(source, "--encoding", "cp1252").seeds() == {"train": [("cat", 1), ("été", 2)]}


def test_a_tables_missing_first_image_is_no_header(source):
    write_files(source, {"b.png": 1, "c.png": 2, "labels.csv": "a.png,1.0\nb.png,10.0\nc.png,\n"})
    result = pack(source)
    assert all(words in result.stderr for words in ["line 1 of", "line 3 of", "2 of the 3"])
    assert Packed(source, "--skip-bad", "--accept=one-class").seeds() == {"train": [("10", 1)]}


@pytest.mark.parametrize("skip", range(4))
def test_a_killed_pack_leaves_no_dataset_and_the_next_clears_up(source, tmp_path, skip):
    write_files(source, CLEAN)
    kill = fault("fsync", ".h5", skip=skip, signal=signal.SIGKILL)
    assert convoy("pack", source, tmp_path / "shards", env=kill).returncode == -signal.SIGKILL
    assert_refused(convoy("inspect", tmp_path / "shards"), "no training shards")
    assert Packed(source).seeds() == EXPECTED
    assert len(contents(tmp_path / "shards")) == 3
