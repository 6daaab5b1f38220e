"""MATLAB files before version 7.3. Later ones are HDF5, which the program reads."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from convoy.errors import InputError
from convoy.options import as_text
from convoy.sources.splits import Splits, files_in
from convoy.sources.stream import Source
from convoy.sources.tables import read_parts

Shapes = dict[str, tuple[int, ...]]


def choose(path: Path, shapes: Shapes, likely: list[str], option: str, given: Any) -> str:
    chosen = (
        likely if given is None else [name for name in as_text(given).split(",") if name in shapes]
    )
    if len(chosen) != 1:
        variables = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(
            f"{option} must name one of the variables of {path}; choose among {variables}"
        )
    return chosen[0]


def samples_of(path: Path, images_name: str, labels_name: str) -> Iterator[tuple[Any, Any]]:
    """The samples lie along the first or the last axis, whichever is as long as the labels."""
    try:
        arrays = scipy.io.loadmat(path, variable_names=[images_name, labels_name])
    except (OSError, ValueError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{path} is damaged: {error}; download or write it again") from None
    images, labels = arrays[images_name], arrays[labels_name]
    ways = [
        (axis, np.moveaxis(labels, along, 0))
        for axis in (0, -1)
        for along in range(labels.ndim)
        if labels.shape[along] == images.shape[axis] > 1
    ]
    if len(ways) != 1:
        raise InputError(
            f"{path} has images of {images.shape} and labels of {labels.shape}, and it is not "
            "plain which axis counts the samples; load it, and give convoy.pack the pairs"
        )
    ((axis, rows),) = ways
    for image, label in zip(np.moveaxis(images, axis, 0), rows, strict=True):
        label = np.squeeze(np.squeeze(label).tolist()).tolist()  # also out of a cell array
        yield image, label.strip() if isinstance(label, str) else label


def read(path: Path, options: dict[str, Any]) -> Source:
    files = files_in(path, options, lambda _, head: head.startswith(b"MATLAB "))
    source = Source(f"{len(files)} MATLAB file(s)", files=list(files.values()))
    image_key, label_key = options.pop("image_key", None), options.pop("label_key", None)
    splits, parts = Splits(dict(options)), {}
    for name, file in files.items():
        by_split: dict[str | None, Shapes] = {}
        for variable, shape, _ in scipy.io.whosmat(file):
            by_split.setdefault(splits.find(variable), {})[variable] = shape
        if len(by_split) > 1 and by_split.pop(None, None) is not None:
            source.left_out.append(f"the variables of {name} that name no split")
        for shapes in by_split.values() if splits.find(name) != "none" else []:
            ranks = {
                variable: sum(size > 1 for size in shape) for variable, shape in shapes.items()
            }
            largest = max(shapes, key=lambda variable: np.prod(shapes[variable]))
            images = choose(
                file,
                shapes,
                [own for own in shapes if ranks[own] > 2] or [largest],
                "image_key",
                image_key,
            )
            counts = {shapes[images][0], shapes[images][-1]}
            likely = [
                own
                for own in shapes
                if own != images and counts & set(shapes[own]) and ranks[own] > 0
            ]
            labels = choose(file, shapes, likely, "label_key", label_key)
            source.reading.append(f"{name}: images from '{images}', and labels from '{labels}'")
            parts[f"{name}/{images}" if splits.find(images) else name] = functools.partial(
                samples_of, file, images, labels
            )
    return read_parts(source, parts, options, {})
