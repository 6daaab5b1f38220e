"""The layers of a model file, as tracing makes them."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import torch

Shape = tuple[int, int, int]  # channels, rows and columns
_numbers = itertools.count()


class Unsupported(Exception):
    """Why an operation has no layers. The translator adds which one it is, and where."""


@dataclass(frozen=True)
class Use:
    """A tensor as a layer takes it: a name in the state dict, or a constant."""

    source: str | torch.Tensor
    shape: tuple[int, ...]  # that the layer would give it by default


@dataclass(eq=False)
class Layer:
    type: str
    inputs: list["Layer"]
    shape: Shape
    keys: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Use] = field(default_factory=dict)  # by the ending of their names
    number: int = field(default_factory=lambda: next(_numbers))  # in the order of their making

    def then(self, kind: str, shape: Shape | None = None, **keys: Any) -> "Layer":
        return Layer(kind, [self], shape or self.shape, keys)


def live_layers(output: Layer) -> list[Layer]:
    """Those that the output needs, in order. A tensor stands right before its first use."""
    found, waiting = {output}, [output]
    while waiting:
        new = set(waiting.pop().inputs) - found
        found |= new
        waiting += new
    ordered: dict[Layer, None] = {}
    for layer in sorted(found, key=lambda own: own.number):
        if layer.type != "tensor":
            ordered |= dict.fromkeys([*layer.inputs, layer])
    return [layer for layer in ordered if layer.type != "input"]
