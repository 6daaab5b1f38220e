"""The tensors and windows that an operation is given, as a layer takes them."""

from collections.abc import Sequence
from typing import Any

import torch

from convoy.network import window_of
from convoy.tracing.layers import Layer, Shape, Unsupported, Use
from convoy.tracing.views import View

Sizes = tuple[int, ...]
LARGEST_WINDOW = 63


def source_of(value: Any) -> str | torch.Tensor | None:
    if isinstance(value, View):
        return value.source()
    return value if isinstance(value, torch.Tensor) else None


def use_of(value: Any, shape: Sequence[int], what: str) -> Use:
    if (source := source_of(value)) is None:
        raise Unsupported(f"its {what} is computed, and is not a parameter or a buffer")
    return Use(source, tuple(shape))


def pair(values: Sequence[int], dims: int, otherwise: int) -> list[int]:
    """Rows and columns, of an operation with one or two dimensions."""
    return [values[0], values[-1]] if dims == 2 else [otherwise, values[0]]


def map_shape(shape: Sizes) -> Shape:
    return (shape[1], shape[2] if len(shape) == 4 else 1, shape[-1])


def window_keys(
    source: Layer, keys: dict[str, Any], fill: float | None
) -> tuple[Layer, dict[str, Any]]:
    """The window takes over a pad layer before it, if that has what its own padding has."""
    if max(*keys["size"], *keys["stride"]) > LARGEST_WINDOW:
        raise Unsupported(f"its window is {keys['size']}, and the limit is {LARGEST_WINDOW}")
    own = keys["padding"]
    is_plain = source.type == "pad" and source.keys.keys() <= {"padding", "value"}
    if own == "same":
        return source, keys
    if not is_plain or source.keys.get("value", 0) != fill or min(source.keys["padding"]) < 0:
        return source, keys
    bare, padding = source.inputs[0], source.keys["padding"]
    window = {"dilation": [1, 1], **keys, "whole": [False, False], "same": True}
    if not any(own) and window_of(window, bare.shape[1:])[1] == padding:
        return bare, keys | {"padding": "same"}
    return bare, keys | {"padding": [side + own[at // 2] for at, side in enumerate(padding)]}
