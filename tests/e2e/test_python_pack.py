"""convoy.pack: streams from Python, and the files that need Python's libraries."""

import io
import json
import sys

import h5py
import numpy as np
import pytest
from harness import PACKAGE, refusal, run, succeed, write_photos
from harness import convoy as program
from oracle import torch
from package import convoy
from PIL import Image

datasets = pytest.importorskip("datasets", reason="needs datasets: scripts/install-pytorch")

import scipy.io  # noqa: E402
import tfrecord  # noqa: E402
import torchvision  # noqa: E402

ENV = {"PYTHONPATH": PACKAGE, "PYTHONDONTWRITEBYTECODE": 1}
NAMES = ["cow", "ant", "bee"]


def pixels(i):
    return np.random.default_rng(i).integers(0, 256, (9, 7, 3), "u1")


def png(i):
    file = io.BytesIO()
    Image.fromarray(pixels(i)).save(file, "PNG")
    return file.getvalue()


def stored(shards, split, key):
    with h5py.File(shards / f"{split}-00000.h5") as shard:
        return shard[key][:]


def facts(shards):
    return json.loads(succeed(program("inspect", shards, "--json")).stdout)


VAL = range(12, 18)


def assert_holds(shards, classes=NAMES, val=VAL):
    assert facts(shards)["classes"] == list(classes)
    for split, numbers in (("train", range(12)), ("val", val)):
        assert np.array_equal(stored(shards, split, "images"), [pixels(i) for i in numbers])
        assert list(stored(shards, split, "labels")) == [i % 3 for i in numbers]


def in_splits(sample):
    return {"train": (sample(i) for i in range(12)), "test": (sample(i) for i in range(12, 18))}


def hugging_face():
    features = datasets.Features(picture=datasets.Image(), kind=datasets.ClassLabel(names=NAMES))
    splits = in_splits(lambda i: {"picture": {"bytes": png(i), "path": f"{i}.png"}, "kind": i % 3})
    return datasets.DatasetDict(
        {name: datasets.Dataset.from_list(list(rows), features) for name, rows in splits.items()}
    )


@pytest.mark.parametrize(
    "sample",
    [
        lambda i: (Image.fromarray(pixels(i)), i % 3),
        lambda i: (Image.fromarray(pixels(i)).convert("RGBA"), np.int64(i % 3)),
        lambda i: (pixels(i), np.eye(3)[i % 3]),
        lambda i: (torch.tensor(pixels(i)).permute(2, 0, 1), torch.tensor(i % 3)),
        lambda i: (torch.tensor(pixels(i)).permute(2, 0, 1) / 255, torch.tensor([i % 3])),
        lambda i: (pixels(i).astype(int), float(i % 3)),
        lambda i: {"image": png(i), "label": NAMES[i % 3], "id": i},
    ],
)
def test_any_form_of_a_sample_gives_the_same_shards(tmp_path, sample):
    assert_holds(convoy.pack(in_splits(sample), tmp_path / "shards", classes=NAMES))


def test_torchvisions_datasets_bring_their_classes_and_their_privacy(tmp_path):
    write_photos(tmp_path / "photos", ["ant", "bee", "cow"]).chmod(0o700)
    folder = torchvision.datasets.ImageFolder(
        tmp_path / "photos", torchvision.transforms.ToTensor()
    )
    train, val = torch.utils.data.random_split(folder, [18, 6], torch.Generator().manual_seed(0))
    shards = convoy.pack({"train": train, "validation": val}, tmp_path / "shards")
    assert facts(shards)["classes"] == folder.classes
    assert list(stored(shards, "val", "labels")) == [label for _, label in val]
    assert (shards / "val-00000.h5").stat().st_mode & 0o077 == 0
    with pytest.raises(convoy.InputError, match="DataLoader"):
        convoy.pack(torch.utils.data.DataLoader(folder, 4), tmp_path / "batches")


def test_hugging_faces_datasets_whole_and_streamed(tmp_path):
    both = hugging_face()
    assert_holds(convoy.pack(both, tmp_path / "whole"))
    assert_holds(
        convoy.pack(
            {name: own.to_iterable_dataset() for name, own in both.items()}, tmp_path / "streamed"
        )
    )
    both["test"] = both["test"].map(lambda _: {"kind": -1})
    assert facts(convoy.pack(both, tmp_path / "unlabelled"))["splits"] == {"train": 12}
    twice = both["train"].add_column("coarse", [0] * 12, feature=datasets.ClassLabel(names=["all"]))
    with pytest.raises(convoy.InputError, match=r"label_key .* kind, coarse"):
        convoy.pack(twice, tmp_path / "twice")


def test_tags_targets_and_groups(tmp_path):
    hot = [[i % 2, i % 3 == 0, 0 if i else 1] for i in range(12)]
    for name, labels in {
        "hot": map(torch.tensor, hot),
        "sets": ({n for n, on in zip(["a, b", "c d", "e"], own, strict=True) if on} for own in hot),
    }.items():
        shards = convoy.pack(
            zip(map(pixels, range(12)), labels, strict=True), tmp_path / name, task="multi-label"
        )
        assert np.array_equal(stored(shards, "train", "targets"), hot)
    rows = [{"img": pixels(i), "age": i / 3, "size": -i, "patient": i // 3} for i in range(12)]
    shards = convoy.pack(
        rows,
        tmp_path / "numbers",
        task="regression",
        label_key=["age", "size"],
        group_key="patient",
        folds=2,
    )
    assert (facts(shards)["classes"], facts(shards)["groups"]) == (["age", "size"], 4)
    assert np.allclose(stored(shards, "train", "targets"), [[i / 3, -i] for i in range(12)])


def test_a_stream_that_fails_leaves_the_earlier_shards(tmp_path):
    def failing():
        yield pixels(0), 0
        yield pixels(1), 1
        raise KeyError("the dataset's own fault")

    shards = convoy.pack(in_splits(lambda i: (pixels(i), i % 3)), tmp_path / "shards")
    with pytest.raises(KeyError, match="own fault"):
        convoy.pack(failing(), shards)
    faulty = [
        (png(0), 0),
        (png(1), 1),
        (b"no picture", 1),
        (png(3), None),
        (tmp_path / "absent.png", 0),
    ]
    with pytest.raises(convoy.InputError, match="3 of the 5 samples are bad"):
        convoy.pack(faulty, shards)
    with pytest.raises(convoy.InputError, match='task="regression"'):
        convoy.pack([(pixels(i), i + 0.5) for i in range(12)], shards)
    with pytest.raises(convoy.InputError, match="which split 'holdout' is"):
        convoy.pack({"train": faulty, "holdout": faulty}, shards)
    assert_holds(shards, "012")
    assert facts(convoy.pack(faulty, tmp_path / "rest", skip_bad=True))["splits"] == {"train": 2}


def test_samples_are_taken_no_faster_than_the_program_reads_them(tmp_path):
    alive = []

    class Counted(np.ndarray):
        def __del__(self):
            alive.pop()

    def samples():
        for i in range(200):
            alive.append(i)
            assert len(alive) < 5
            yield pixels(i).view(Counted), i % 3

    assert facts(convoy.pack(samples(), tmp_path / "shards"))["splits"] == {"train": 200}


def write_parquet(folder):
    for name, split in hugging_face().items():
        for part in range(2):
            split.shard(2, part).to_parquet(folder / f"data/{name}-0000{part}-of-00002.parquet")
    return NAMES


def write_matlab(folder):
    for name, numbers in in_splits(int).items():
        numbers = list(numbers)
        images = np.stack([pixels(i) for i in numbers], -1)
        scipy.io.savemat(
            folder / f"{name}_32x32.mat", {"X": images, "y": [[i % 3] for i in numbers]}
        )
    return "012"


def write_one_matlab_file(folder):
    arrays = {}
    for name, numbers in in_splits(int).items():
        numbers = list(numbers)
        arrays[f"X{name.title()}"] = np.stack([pixels(i) for i in numbers])
        arrays[f"Y{name.title()}"] = [i % 3 for i in numbers]
    scipy.io.savemat(folder / "all.mat", arrays)
    return "012"


def write_tfrecords(folder):
    for name, numbers in in_splits(int).items():
        writer = tfrecord.TFRecordWriter(str(folder / f"{name}-00000-of-00001"))
        for i in numbers:
            writer.write(
                {
                    "image/encoded": (png(i), "byte"),
                    "image/class/label": (i % 3, "int"),
                    "image/box": ([0.5, -1], "float"),
                }
            )
        writer.close()
    return "012"


@pytest.mark.parametrize(
    "write", [write_parquet, write_matlab, write_one_matlab_file, write_tfrecords]
)
def test_the_program_prints_the_lines_that_pack_what_it_leaves_to_python(tmp_path, write):
    source = tmp_path / 'it\'s "quoted" \\ é'
    source.mkdir()
    classes = write(source)
    _, *lines = refusal(program("pack", source, tmp_path / "shards", "--store", "raw")).splitlines()
    assert 'store="raw"' in lines[-1]
    succeed(run([sys.executable, "-c", "\n".join(line.strip() for line in lines)], ENV))
    assert_holds(tmp_path / "shards", classes)
    last = max(path for path in source.rglob("*") if path.is_file())
    last.write_bytes(last.read_bytes()[:-40])
    with pytest.raises(convoy.InputError, match="download or write it again"):
        convoy.pack(source, tmp_path / "cut")


def test_a_path_goes_to_the_program(tmp_path):
    shards = convoy.pack(write_photos(tmp_path / "photos"), tmp_path / "shards", val_fraction=0.25)
    assert facts(shards)["splits"] == {"train": 18, "val": 6}


def test_joined_datasets_keep_their_classes_and_transforms_are_remarked_on(tmp_path, capsys):
    transforms = torchvision.transforms
    transform = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    photos = torchvision.datasets.ImageFolder(
        write_photos(tmp_path / "photos", NAMES, 2), transform
    )
    shards = convoy.pack(torch.utils.data.Subset(photos, [0, 5]) + photos, tmp_path / "shards")
    assert facts(shards)["classes"] == sorted(NAMES)
    assert "stored after RandomHorizontalFlip" in capsys.readouterr().err
