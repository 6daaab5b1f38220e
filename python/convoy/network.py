"""A network as `convoy export` spells it out."""

import json
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from convoy import keywords
from convoy.job import Job
from convoy.keywords import StrPath
from convoy.options import as_argument, require_plain

# Its type's keys, `name`, `from`, `shape` (C, H, W), and the names of its `tensors`.
Layer = dict[str, Any]
PREPROCESSING = ("classes", "image_shape", "mean", "std", "short_side", "resize", "interpolation")
OF_TASKS = ("task", "target_mean", "target_std", "exif", "pixels")


@dataclass
class Network:
    layers: list[Layer]  # the first is the image
    tensors: dict[str, dict[str, Any]]  # what each is, by name
    arrays: dict[str, NDArray[Any]]  # the state dict, and the constants
    metadata: dict[str, str]
    mode: int  # permissions that keep a copy as private as the weights

    @staticmethod
    def export(weights: StrPath | None, options: Mapping[str, Any], scratch: Path) -> "Network":
        require_plain("weights", weights)
        is_model_file = weights is not None and os.fsdecode(weights).lower().endswith(".toml")
        given = {"model" if is_model_file else "weights": weights, **options}
        path = scratch / "spelled-out"
        Job(["export", as_argument(path)], given, keywords.export_table).run()
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        text = tomllib.loads(metadata["layers"])
        for tensor in text["tensors"]:
            if tensor["values"]:
                arrays[tensor["name"]] = np.resize(
                    np.array(tensor["values"], "f4"), tensor["shape"]
                )
        tensors = {tensor["name"]: tensor for tensor in text["tensors"]}
        kept = {"resize": "crop", "task": "classes"} | {
            key: metadata[key] for key in PREPROCESSING + OF_TASKS if key in metadata
        }
        mode = path.stat().st_mode & 0o777
        return Network(with_biases_joined(text["layers"]), tensors, arrays, kept, mode)

    def preprocessing(self) -> dict[str, Any]:
        return {
            key: json.loads(text) if text[0] in "[{0123456789" else text
            for key, text in self.metadata.items()
        }


def with_biases_joined(nodes: list[Layer]) -> list[Layer]:
    """In the graph a bias is a node of its own, right behind its filter."""
    layers: list[Layer] = []
    places: list[int] = []
    for node in nodes:
        if node["type"] == "bias":
            layers[-1]["tensors"] |= node["tensors"]
        else:
            layers.append(node | {"from": [places[index] for index in node["from"]]})
        places.append(len(layers) - 1)
    return layers


def window_of(layer: Layer, sides: Any) -> tuple[list[int], list[int]]:
    """The size, and the padding (top, bottom, left, right), on a map of these sides."""
    size = [sides[i] if layer["whole"][i] else layer["size"][i] for i in range(2)]
    if not layer["same"]:
        return size, list(layer["padding"])
    padding = []
    for side, taps, stride, dilation in zip(
        sides, size, layer["stride"], layer["dilation"], strict=True
    ):
        total = max((-(-side // stride) - 1) * stride + (taps - 1) * dilation + 1 - side, 0)
        padding += [total // 2, total - total // 2]
    return size, padding


def overhang_of(layer: Layer, sides: Any) -> list[int]:
    """How far a pool's last row and column of windows reach beyond the padding, in ceil mode."""
    size, padding = window_of(layer, sides)
    beyond = []
    for i, stride in enumerate(layer["stride"]):
        room = sides[i] + padding[2 * i] + padding[2 * i + 1] - size[i]
        positions = min(-(-room // stride) + 1, -(-(sides[i] + padding[2 * i]) // stride))
        beyond.append(max((positions - 1) * stride - room, 0) if layer["ceil"] else 0)
    return beyond


def blur_filter(size: int) -> NDArray[Any]:
    taps = np.array([math.comb(size - 1, tap) for tap in range(size)]) / 2 ** (size - 1)
    return np.outer(taps, taps).astype("f4")


@dataclass
class Regrouping:
    """A `rearrange` as steps that any library has. The batch is before all of their axes."""

    split: list[int]  # the shape that has an axis for each factor of the input
    summed: list[int]  # axes, which then go
    order: list[int]  # of those that are left
    spaced: list[int]  # the shape with a 1 for each factor that is new
    repeated: list[int]  # the same with their sizes
    shape: list[int]

    @staticmethod
    def of(layer: Layer, shape: Any) -> "Regrouping":
        sizes = list(layer["sizes"])
        for extent, factors in zip(shape, layer["before"], strict=True):
            known = math.prod(sizes[factor] or 1 for factor in factors)
            for factor in factors:
                sizes[factor] = sizes[factor] or extent // known
        before, after = ([f for axis in layer[side] for f in axis] for side in ("before", "after"))
        kept = [factor for factor in before if factor in after]
        return Regrouping(
            [sizes[factor] for factor in before],
            [1 + at for at, factor in enumerate(before) if factor not in after],
            [1 + kept.index(factor) for factor in after if factor in kept],
            [sizes[factor] if factor in kept else 1 for factor in after],
            [sizes[factor] for factor in after],
            [math.prod(sizes[factor] for factor in axis) for axis in layer["after"]],
        )
