"""PyTorch's tensors as views of a layer's output, which is always channels, rows and columns.

Each dimension of a tensor is a product of factors, and each factor is part of one of the layer's
axes. So reshaping and permuting cost nothing. Only an operation that needs another layout gets a
`rearrange` layer.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from convoy.tracing.layers import Layer, Unsupported, Use

CHANNELS, ROWS, COLUMNS, BATCH, REPEAT = range(5)
AXES = (CHANNELS, ROWS, COLUMNS)
MOST_FACTORS, LONGEST_AXIS = 8, 1 << 16
MIXES_SAMPLES = "it mixes the samples of a batch"
_repeats = itertools.count()


class Factor(NamedTuple):
    """One of size 1 stands for an axis that may be longer with a larger image."""

    axis: int
    step: int  # the product of that axis's later factors; for a repeat, a number of its own
    size: int

    @staticmethod
    def repeat(size: int) -> "Factor":
        return Factor(REPEAT, next(_repeats), size)

    def split(self, outer: int) -> tuple["Factor", "Factor"]:
        inner = self.size // outer
        if self.axis == BATCH:
            raise Unsupported(MIXES_SAMPLES)
        if self.axis == REPEAT:
            return Factor.repeat(outer), Factor.repeat(inner)
        return Factor(self.axis, self.step * inner, outer), Factor(self.axis, self.step, inner)


Factors = Sequence[Factor]
Groups = Sequence[Factors]  # the factors of the channels, of the rows, and of the columns


def size_of(factors: Iterable[Factor]) -> int:
    return math.prod(factor.size for factor in factors)


def merged(factors: Iterable[Factor]) -> list[Factor]:
    """Without those of size 1, and with neighbours joined that lie in one run."""
    result: list[Factor] = []
    for own in factors:
        if result and own.axis in AXES and result[-1][:2] == (own.axis, own.step * own.size):
            result[-1] = Factor(own.axis, own.step, own.size * result[-1].size)
        elif own.size > 1:
            result.append(own)
    return result


def cut(factors: Iterable[Factor], sizes: Iterable[int]) -> list[list[Factor]] | None:
    """Into runs of these sizes, or None if a cut would not divide its factor."""
    waiting, runs = merged(factors), []
    for size in sizes:
        run = []
        while size > 1:
            if size % waiting[0].size != 0:
                if waiting[0].size % size != 0:
                    return None
                waiting[:1] = waiting[0].split(size)
            size //= waiting[0].size
            run.append(waiting.pop(0))
        runs.append(run)
    return runs


@dataclass(frozen=True)
class View:
    layer: Layer
    dims: tuple[tuple[Factor, ...], ...]

    @staticmethod
    def of(layer: Layer, dims: Iterable[Iterable[Factor]]) -> "View":
        return View(layer, tuple(map(tuple, dims)))

    @staticmethod
    def of_map(layer: Layer, batch: Factors) -> "View":
        return View.of(layer, [batch, *([Factor(axis, 1, layer.shape[axis])] for axis in AXES)])

    @staticmethod
    def of_tensor(source: str | torch.Tensor, sizes: Sequence[int]) -> "View":
        """It has no batch. One that ends in two long dimensions is taken for a map."""
        is_map = len(sizes) > 2 and min(sizes[-2:]) > 1
        rows, columns = sizes[-2:] if is_map else (1, 1)
        shape = (math.prod(sizes) // (rows * columns), rows, columns)
        layer = Layer("tensor", [], shape, {"shape": list(shape)}, {"": Use(source, shape)})
        return View.of_map(layer, []).reshape(sizes)

    @staticmethod
    def of_constant(tensor: torch.Tensor) -> "View":
        least = tensor
        for dim in range(tensor.ndim):
            first = least.narrow(dim, 0, 1)
            least = first if bool((least == first).all()) else least
        return View.of_tensor(least, least.shape).expand(tensor.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(size_of, self.dims))

    @property
    def factors(self) -> list[Factor]:
        return [factor for dim in self.dims for factor in dim]

    @property
    def has_batch(self) -> bool:
        return any(factor.axis == BATCH for factor in self.factors)

    def on(self, layer: Layer) -> "View":
        return View(layer, self.dims)

    def is_in_order(self, factors: Iterable[Factor]) -> bool:
        """Whether these are all of the layer's elements, as they lie."""
        return merged(factors) == merged(View.of_map(self.layer, []).factors)

    def groups(self, without: Iterable[Factor] = ()) -> list[list[Factor]]:
        """As the layer has them."""
        rest = sorted(set(self.factors) - set(without), key=lambda own: (-own.step, -own.size))
        return [[factor for factor in rest if factor.axis == axis] for axis in AXES]

    def permute(self, order: Iterable[int]) -> "View":
        return View.of(self.layer, (self.dims[dim] for dim in order))

    def expand(self, sizes: Sequence[int]) -> "View":
        dims = ((),) * (len(sizes) - len(self.dims)) + self.dims
        pairs = zip(dims, sizes, strict=True)
        return View.of(
            self.layer,
            (dim if size_of(dim) == size else [Factor.repeat(size)] for dim, size in pairs),
        )

    def reshape(self, sizes: Sequence[int]) -> "View":
        dims, wanted = list(self.dims), list(sizes)
        before: list[Factors] = []
        after: list[Factors] = []
        for kept, end in ((before, 0), (after, -1)):  # with their factors of size 1
            while dims and wanted and size_of(dims[end]) == wanted[end]:
                kept.append(dims.pop(end))
                wanted.pop(end)
        runs = cut(itertools.chain(*dims), wanted)
        if runs is None:
            if any(factor.axis == BATCH for factor in merged(self.factors)[1:]):
                raise Unsupported(MIXES_SAMPLES)
            own = [factor for factor in self.factors if factor.axis != BATCH]
            if self.layer.shape[1:] == (1, 1) and self.is_in_order(own):
                raise Unsupported(MIXES_SAMPLES)
            return self.arranged([own, [], []]).reshape(sizes)
        return View.of(self.layer, [*before, *runs, *reversed(after)])

    def arranged(self, groups: Groups) -> "View":
        """The same tensor, on a layer that has this layout. A factor that is left out is summed."""
        if any(factor.axis == BATCH for group in groups for factor in group):
            raise Unsupported(MIXES_SAMPLES)
        c, h, w = map(size_of, groups)
        is_same = all(
            merged(groups[axis]) == merged([Factor(axis, 1, self.layer.shape[axis])])
            for axis in AXES
        )
        if not is_same and max(c, h, w) > LONGEST_AXIS:
            raise Unsupported(
                f"it needs an axis of {max(c, h, w)}, and the limit is {LONGEST_AXIS}"
            )
        layer = (
            self.layer
            if is_same
            else self.layer.then("rearrange", (c, h, w), pattern=self.pattern(groups))
        )
        places = {
            factor: Factor(axis, size_of(group[at + 1 :]), factor.size)
            for axis, group in enumerate(groups)
            for at, factor in enumerate(group)
        }
        return View.of(
            layer,
            (
                [places.get(own, own) for own in dim if own in places or own.axis not in AXES]
                for dim in self.dims
            ),
        )

    def pattern(self, groups: Groups) -> str:
        """Each axis leaves one size open: that of a factor which stays on it, if there is one."""
        names: dict[Factor, str] = {}
        sides: list[list[list[str]]] = [[], []]
        for axis, factors in enumerate(self.groups()):
            is_open = max(factors, key=lambda own: (own in groups[axis], own.size), default=None)
            names |= {own: "chw"[axis] + str(at or "") for at, own in enumerate(factors)}
            sides[0].append(
                [names[own] + ("" if own == is_open else f"={own.size}") for own in factors]
            )
        new = [own for own in itertools.chain(*groups) if own not in names]
        names |= {own: f"k{at or ''}={own.size}" for at, own in enumerate(new)}
        sides[1] = [[names[own] for own in group] for group in groups]
        if len(names) > MOST_FACTORS:
            raise Unsupported(
                f"it rearranges {len(names)} factors, and the limit is {MOST_FACTORS}"
            )
        axes = (
            [own[0] if len(own) == 1 else f"({' '.join(own)})" if own else "1" for own in side]
            for side in sides
        )
        return " -> ".join(map(" ".join, axes))

    def solid(self) -> "View":
        """With each repeat written out, on an axis that is free or else among the rows."""
        groups = self.groups()
        dims = list(self.dims)
        for at, dim in enumerate(dims):
            for own in (factor for factor in dim if factor.axis == REPEAT):
                usual = at - 1 if len(dims) == 4 and at > 0 else CHANNELS if at == 1 else ROWS
                groups[usual].insert(0, own)
        return self.arranged(groups)

    def with_channels(self, dim: int) -> "View":
        """That dimension is the layer's channels, and all others are its pixels."""
        view = self.solid() if self.has_batch else self
        channels, rows, columns = view.groups(without=view.dims[dim])
        return view.arranged([view.dims[dim], channels + rows, columns])

    def map(self, apply: Callable[[Layer], Layer]) -> "View":
        """For an operation on NCHW or NCL, which gives a layer for a layer."""
        is_line = len(self.dims) == 3
        batch, *groups = (*self.dims[:2], (), self.dims[2]) if is_line else self.dims
        if len(groups) != 3 or any(own.axis != BATCH for own in merged(batch)):
            raise Unsupported("its first dimension is not the batch, or it is neither NCHW nor NCL")
        result = View.of_map(apply(self.arranged(groups).layer), merged(batch))
        return result.permute([0, 1, 3]) if is_line else result

    def source(self) -> str | torch.Tensor | None:
        """The tensor of which this is only a reshaping, if there is one."""
        is_plain = self.layer.type == "tensor" and self.is_in_order(self.factors)
        return self.layer.tensors[""].source if is_plain else None
