#!/usr/bin/env python3
"""Time and memory of scoring many classes, and of predicting for many files. Needs NumPy."""

import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from many_files import measure
from many_samples import CONVOY

OUTPUTS = 20_000
MODEL = "--model simple-cnn --device cpu --batch-size 128 --max-steps 1"


def quietly(*words: str | Path) -> None:
    subprocess.run([CONVOY, *words], check=True, capture_output=True)


def write_source(source: Path, task: str, samples: int) -> None:
    images = np.random.default_rng(0).integers(0, 256, (samples, 8, 8), np.uint8)
    own = np.arange(samples) * (OUTPUTS - 1) // (samples - 1)
    labels = own if task == "classes" else own[:, None] == np.arange(OUTPUTS)
    np.savez(source, x_train=images, y_train=labels, x_val=images, y_val=labels)


def score(folder: Path, task: str, samples: int) -> None:
    """One step, and then one evaluation of so many samples."""
    source, shards = folder / "all.npz", folder / f"{task}-{samples}"
    # Elsewhere, since a child's peak memory starts from its parent's.
    with multiprocessing.Pool(1) as pool:
        pool.apply(write_source, (source, task, samples))
    quietly("pack", source, shards, "--task", task, "--accept", "many-classes")
    for number, more in enumerate(["", "--best-by auc"] if task == "classes" else [""]):
        line = f"train --data {shards} --out {shards}-run{number} {MODEL} {more}"
        measure(f"{task}, {samples} samples {more}", CONVOY, *line.split())


def predict(folder: Path) -> None:
    """All files lie in one folder, which is the hardest to list."""
    images = np.random.default_rng(0).integers(0, 256, (128, 8, 8), np.uint8)
    np.savez(folder / "all.npz", images=images, labels=np.arange(128) % 10)
    quietly(
        *f"train --data {folder}/all.npz --data-cache {folder} --out {folder}/run {MODEL}".split()
    )
    (folder / "images").mkdir()
    for first, count in ((0, 100_000), (100_000, 1_000_000)):
        for index in range(first, count):
            (folder / f"images/{index}.pgm").write_bytes(b"P5 8 8 255\n" + os.urandom(64))
        line = f"predict --weights {folder}/run {folder}/images --csv {folder}/all.csv"
        measure(f"{count} files", CONVOY, *line.split())


def main() -> None:
    with tempfile.TemporaryDirectory(dir=CONVOY.parent) as name:
        for task in ("classes", "multi-label"):
            for samples in (5_000, 20_000):
                score(Path(name), task, samples)
        predict(Path(name))


if __name__ == "__main__":
    main()
