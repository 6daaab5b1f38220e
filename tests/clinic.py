"""A made-up clinic: several images of each patient, a rare diagnosis, findings and measurements."""

import csv
import io
import json

import h5py
import numpy as np
from harness import convoy, succeed
from PIL import Image

TAGS = ["dark spot", "ring", "stripe"]
COLUMNS = ["image", "patient", "diagnosis", "findings", "age", "size"]
PACKINGS = {
    "classes": "--label-key diagnosis",
    "multi-label": "--task multi-label --label-key findings",
    "regression": "--task regression --label-key age,size",
}


def write_table(path, rows, **dialect):
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def read_table(source):
    text = source if isinstance(source, str) else source.read_text()
    return list(csv.DictReader(io.StringIO(text)))


def write_clinic(folder, patients=40, shape=(16, 20), seed=0):
    """Returns the table's rows. All of it shows in the images, under noise."""
    generator = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    rows = []
    for patient in range(patients):
        ill, age = patient % 8 == 3, round(generator.uniform(20, 90), 1)
        for _ in range(1 + patient % 5):
            tags, size = generator.random(3) < [0.15, 0.3, 0.5], round(generator.uniform(-2, 2), 3)
            pixels = generator.integers(0, 50, (*shape, 3)) + np.array(
                [age, 70 * ill, 50 + 20 * size]
            )
            for band, has in zip(np.array_split(pixels, 4), tags, strict=False):
                band += 70 * has
            name = f"images/{len(rows):04}.png"
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name)
            findings = "|".join(np.array(TAGS)[tags])
            rows.append(
                [name, f"P{patient}", "malignant" if ill else "benign", findings, age, size]
            )
    write_table(folder / "labels.csv", [COLUMNS, *rows])
    return rows


def pack(source, shards, options=""):
    succeed(convoy("pack", source, shards, *options.split()))
    return shards


def arrays(path):
    with h5py.File(path) as file:
        return {
            name: list(own.asstr()[:]) if h5py.check_string_dtype(own.dtype) else own[:]
            for name, own in file.items()
        }


def as_json(*arguments, **how):
    return json.loads(succeed(convoy(*arguments, "--json", **how)).stdout)
