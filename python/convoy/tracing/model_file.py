"""Writes traced layers as a model file."""

import json
import re
from collections.abc import Mapping
from typing import Any

import torch

from convoy.errors import CaptureError
from convoy.tracing.layers import Layer, Use, live_layers

MOST_CONSTANTS = 200_000
DEFAULTS = {"stride": [1, 1], "dilation": [1, 1], "groups": 1}
USABLE_NAME = re.compile(r"(?!(input|previous|ema|optimizer)(\.|$))\w[\w.]*", re.ASCII)


def as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {as_toml(own)}" for key, own in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def own_keys(layer: Layer) -> dict[str, Any]:
    is_conv = layer.type == "conv"
    keys = {
        key: own for key, own in layer.keys.items() if not (is_conv and DEFAULTS.get(key) == own)
    }
    is_square = [
        key for key in ("size", "stride", "padding", "dilation") if isinstance(keys.get(key), list)
    ]
    return keys | {key: keys[key][0] for key in is_square if len(set(keys[key])) == 1}


class ModelFile:
    def __init__(
        self, output: Layer, state: Mapping[str, torch.Tensor], names: Mapping[str, str]
    ) -> None:
        self.layers, self.state, self.first_names = live_layers(output), state, names
        self.names: dict[Layer, str] = {}
        self.notes: dict[str, dict[str, Any]] = {}
        self.used: set[str] = set()
        self.taken: set[str] = set()  # by layers and by their tensors
        for layer in sorted(self.layers, key=lambda own: own.type == "tensor"):
            if layer.tensors:
                self.name_after_tensors(layer)
        self.note_unused()

    def name_of(self, layer: Layer) -> str:
        if layer.type == "input":
            return "input"
        return self.names.setdefault(layer, f"{layer.type}__{self.layers.index(layer)}")

    def name_after_tensors(self, layer: Layer) -> None:
        for ending, use in layer.tensors.items():
            if (
                isinstance(use.source, str)
                and use.source.endswith(ending)
                and layer not in self.names
            ):
                name = use.source.removesuffix(ending)
                keys = {name, *(name + own for own in layer.tensors)}
                if USABLE_NAME.fullmatch(name) and not keys & self.taken:
                    self.names[layer] = name
                    self.taken |= keys
        for ending, use in layer.tensors.items():
            key = self.name_of(layer) + ending
            if note := self.note_for(key, use, is_statistic=ending.startswith(".running")):
                self.notes[key] = note

    def aliases_of(self, name: str) -> dict[str, Any]:
        others = [own for own, first in self.first_names.items() if first == name and own != name]
        return {"aliases": others} if others else {}

    def note_for(self, key: str, use: Use, is_statistic: bool) -> dict[str, Any]:
        if not isinstance(use.source, str):
            values = use.source.double().flatten()
            if len(values) > MOST_CONSTANTS or not values.isfinite().all():
                raise CaptureError(
                    f"a constant of the shape {list(use.source.shape)} is too large for a model "
                    "file, or is not finite; register it as a buffer that is in the state dict"
                )
            return {"values": values[0].item() if (values == values[0]).all() else values.tolist()}
        name, tensor = use.source, self.state[use.source]
        self.used.add(name)
        if is_statistic:
            self.used.add(name[: name.rfind(".") + 1] + "num_batches_tracked")
        note = self.aliases_of(name) | ({"name": name} if name != key else {})
        note |= {"shape": list(tensor.shape)} if tensor.shape != use.shape else {}
        return note | ({} if tensor.requires_grad or is_statistic else {"frozen": True})

    def note_unused(self) -> None:
        for name in dict.fromkeys(self.first_names.values()):
            if name not in self.used:
                shape = list(self.state[name].shape)
                self.notes[name] = {"unused": True, "shape": shape} | self.aliases_of(name)

    def classifier(self) -> Layer | None:
        """The last filter, if the rest would take any number of its outputs."""
        last = [layer for layer in self.layers if layer.tensors][-1]
        rest = self.layers[self.layers.index(last) :]
        is_plain = all(
            self.notes.get(self.name_of(last) + ending, {}).keys() <= {"aliases"}
            for ending in last.tensors
        )
        is_free = all(
            layer.type not in ("split", "concat", "rearrange") and set(layer.inputs) <= set(rest)
            for layer in rest[1:]
        )
        is_filter = last.type in ("conv", "linear") and last.keys.get("groups", 1) == 1
        return (
            last
            if is_plain and is_free and is_filter and last.shape[0] == rest[-1].shape[0]
            else None
        )

    def entries(self) -> list[dict[str, Any]]:
        """For --layer-decay, a layer is all from one filter to where only one value is alive."""
        last_use = {own: at for at, layer in enumerate(self.layers) for own in layer.inputs}
        classifier, alive, is_new = self.classifier(), set(last_use) - set(self.layers), True
        entries: list[dict[str, Any]] = []
        for at, layer in enumerate(self.layers):
            entry = {"type": layer.type, "name": None} | own_keys(layer)
            if (
                layer.inputs
                and layer.inputs != self.layers[at - 1 : at]
                and (at > 0 or len(layer.inputs) > 1)
            ):
                entry["from"] = [self.name_of(own) for own in layer.inputs]
            if layer is classifier:
                entry["channels"] = "classes" if layer.type == "conv" else None
            if layer.tensors:
                starts = is_new and (
                    layer.type in ("conv", "linear") or len(alive) > 1 or not entries
                )
                entry["same_rate"], is_new = not starts or None, is_new and not starts
            alive = {own for own in alive | {layer} if last_use.get(own, at) > at}
            is_new = is_new or len(alive) == 1
            entries.append(entry)
        named = (
            entry | {"name": self.names.get(layer)}
            for layer, entry in zip(self.layers, entries, strict=True)
        )
        return [{key: own for key, own in entry.items() if own is not None} for entry in named]

    def text(self) -> str:
        lines = ["layers = [", *(f"  {as_toml(entry)}," for entry in self.entries()), "]"]
        if self.notes:
            lines += [
                "",
                "[tensors]",
                *(f"{as_toml(k)} = {as_toml(v)}" for k, v in self.notes.items()),
            ]
        return "\n".join(lines) + "\n"
