"""Operations that only move or pick elements."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import torch

from convoy.tracing.joins import concatenate, narrow
from convoy.tracing.layers import Layer, Unsupported
from convoy.tracing.registry import Noise, Standardized, as_view, rule
from convoy.tracing.views import Factor, View

Sizes = tuple[int, ...]
# Their results share memory with their first argument.
RESHAPES = (
    "view",
    "reshape",
    "_unsafe_view",
    "view_as",
    "reshape_as",
    "flatten",
    "unflatten",
    "squeeze",
    "unsqueeze",
)


@rule("alias", "clone", "contiguous", "lift_fresh_copy")
def identity(x: Any) -> Any:
    return x


@rule("to", "_to_copy", "type_as")
def convert(x: Any, result_type: torch.dtype) -> Any:
    if result_type not in (torch.float32, torch.float64):
        raise Unsupported(f"it converts to {result_type}, where --precision chooses the types")
    return x


@rule("detach")
def detach(x: Any) -> Any:
    if isinstance(x, View):
        raise Unsupported("it cuts off a gradient")
    return x


@rule(*RESHAPES)
def reshape(x: Any, shape: Sizes) -> Any:
    if isinstance(x, Noise | Standardized):
        return dataclasses.replace(x, shape=shape)
    return as_view(x).reshape(shape)


@rule("expand", "expand_as", "broadcast_to")
def expand(x: Any, shape: Sizes) -> View:
    return as_view(x).expand(shape)


@rule("permute")
def permute(x: View, dims: Sequence[int]) -> View:
    return x.permute(dims)


@rule("transpose", "swapaxes", "t", "mT")
def transpose(x: View, dim0: int = -2, dim1: int = -1) -> View:
    order = list(range(len(x.dims)))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return x.permute(order)


@rule("numpy_T")
def reverse_dims(x: View) -> View:
    return x.permute(reversed(range(len(x.dims))))


@rule("movedim")
def move_dim(x: View, source: int, destination: int) -> View:
    order = list(range(len(x.dims)))
    moved = order.pop(source)
    order.insert(destination % len(x.dims), moved)
    return x.permute(order)


@rule("repeat", "tile")
def repeat(x: View, shape: Sizes) -> View:
    dims = ((),) * (len(shape) - len(x.dims)) + x.dims
    own = View.of(x.layer, dims).shape
    times = ([Factor.repeat(a // b)] if a > b else [] for a, b in zip(shape, own, strict=True))
    return View.of(x.layer, ([*new, *dim] for new, dim in zip(times, dims, strict=True)))


@rule("repeat_interleave")
def repeat_each(x: View, repeats: Any, dim: int | None) -> View:
    if not isinstance(repeats, int) or dim is None:
        raise Unsupported("it has no one count and dimension")
    dims = list(x.dims)
    dims[dim] += (Factor.repeat(repeats),)
    return View.of(x.layer, dims)


@rule("channel_shuffle")
def channel_shuffle(x: View, groups: int) -> View:
    n, c, *rest = x.shape
    return transpose(x.reshape([n, groups, c // groups, *rest]), 1, 2).reshape(x.shape)


@rule("pixel_unshuffle")
def pixel_unshuffle(x: View, shape: Sizes) -> View:
    (n, c, rows, _), (_, _, h, w) = x.shape, shape
    return x.reshape([n, c, h, rows // h, w, rows // h]).permute([0, 1, 3, 5, 2, 4]).reshape(shape)


@rule("pixel_shuffle")
def pixel_shuffle(x: View, shape: Sizes) -> View:
    (n, _, h, w), (_, c, rows, _) = x.shape, shape
    return x.reshape([n, c, rows // h, rows // h, h, w]).permute([0, 1, 4, 2, 5, 3]).reshape(shape)


@rule("slice")
def take_slice(x: View, dim: int, start: int | None, end: int | None, step: int) -> View:
    return narrow(x, dim, *slice(start, end, step).indices(x.shape[dim]))


@rule("narrow")
def take_run(x: View, dim: int, start: int, length: int) -> View:
    return narrow(x, dim, start % x.shape[dim], start % x.shape[dim] + length)


@rule("select")
def select(x: View, dim: int, index: int) -> View:
    part = take_run(x, dim, index, 1)
    return part.permute(at for at in range(len(x.dims)) if at != dim % len(x.dims))


@rule("split", "split_with_sizes", "chunk", "tensor_split")
def split(x: View, dim: int, shape: list[Sizes]) -> list[View | torch.Tensor]:
    ends = itertools.accumulate((part[dim] for part in shape), initial=0)
    return [
        narrow(x, dim, start, stop) if stop > start else torch.empty(0)
        for start, stop in itertools.pairwise(ends)
    ]


@rule("unbind")
def unbind(x: View, dim: int) -> list[View]:
    return [select(x, dim, index) for index in range(x.shape[dim])]


@rule("cat", "concat", "concatenate")
def cat(x: Sequence[Any], dim: int) -> View:
    parts = [as_view(part) for part in x if 0 not in part.shape]
    return concatenate(parts, dim % len(parts[0].dims))


@rule("stack")
def stack(x: Sequence[Any], dim: int, shape: Sizes) -> View:
    at = dim % len(shape)
    views = map(as_view, x)
    return concatenate([View.of(v.layer, [*v.dims[:at], (), *v.dims[at:]]) for v in views], at)


@rule("roll")
def roll(x: View, shifts: Sequence[int], dims: Sequence[int]) -> View:
    if len(shifts) != len(dims):
        raise Unsupported("it names no dimension")
    for shift, dim in zip(shifts, dims, strict=True):
        if at := -shift % x.shape[dim]:
            x = cat([narrow(x, dim, at, x.shape[dim]), narrow(x, dim, 0, at)], dim)
    return x


@rule("pad", "constant_pad_nd")
def pad(x: View, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> View:
    is_map = len(x.dims) in (3, 4) and (not value or value == -torch.inf)
    sides = [*pad[: 2 * len(x.dims) - 4], 0, 0, 0, 0][:4] if is_map else [0] * 4
    others = list(pad[2 * len(x.dims) - 4 if is_map else 0 :])
    if mode != "constant" and (any(others) or min(sides) < 0):
        raise Unsupported("it mirrors or repeats something other than the edges of a map")

    def pad_map(layer: Layer) -> Layer:
        c, h, w = layer.shape
        fill: dict[str, Any] = {"value": value} if value else {}
        keys = fill if mode == "constant" else {"mode": mode}
        shape = (c, h + sides[2] + sides[3], w + sides[0] + sides[1])
        return layer.then("pad", shape, padding=sides[2:] + sides[:2], **keys)

    x = x.map(pad_map) if any(sides) else x
    first = 1 if is_map else len(x.dims) - 1
    for dim, before, after in zip(itertools.count(first, -1), others[::2], others[1::2]):
        x = narrow(x, dim, max(-before, 0), x.shape[dim] + min(after, 0))
        filler = torch.tensor(float(value or 0))
        a, b = (
            filler.expand(*x.shape[:dim], max(own, 0), *x.shape[dim + 1 :])
            for own in (before, after)
        )
        x = cat([a, x, b], dim)
    return x


@rule("copy")
def copy(src: Any, shape: Sizes) -> View:
    return as_view(src).expand(shape)
