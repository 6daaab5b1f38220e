"""What combines, cuts or reduces views, in whatever layout they are."""

import itertools
from collections.abc import Sequence

import torch

from convoy.tracing.layers import Layer, Unsupported, Use
from convoy.tracing.views import (
    AXES,
    BATCH,
    CHANNELS,
    COLUMNS,
    MIXES_SAMPLES,
    REPEAT,
    ROWS,
    Factor,
    View,
    cut,
    merged,
    size_of,
)


def aligned(views: Sequence[View], but: int | None = None) -> list[View]:
    """With factors of the same sizes in each dimension, of which they all have the same size."""
    dims = [list(view.dims) for view in views]
    for at in range(len(dims[0])):
        if at == but or size_of(dims[0][at]) == 1:
            continue
        runs = [merged(own[at]) for own in dims]
        ends = sorted({size_of(run[: count + 1]) for run in runs for count in range(len(run))})
        sizes = [end // start for start, end in itertools.pairwise([1, *ends])]
        if any(end % start for start, end in itertools.pairwise(ends)):
            raise Unsupported("its inputs are reshaped in ways that do not go together")
        for own, run in zip(dims, runs, strict=True):
            own[at] = tuple(itertools.chain(*cut(run, sizes) or []))
    return [View.of(view.layer, own) for view, own in zip(views, dims, strict=True)]


def joined(kind: str, a: Layer, b: Layer) -> Layer:
    """The two products that have a faster layer get that."""
    for x, other in ((a, b), (b, a)) if kind == "multiply" else ():
        if other.type == "sigmoid" and other.inputs == [x]:
            return x.then("silu")
        if other.type == "tensor" and x.type != "tensor" and other.shape == (x.shape[0], 1, 1):
            use = Use(other.tensors[""].source, other.shape[:1])
            return Layer("layer_scale", [x], x.shape, tensors={"": use})
    c, h, w = map(max, a.shape, b.shape)
    return Layer(kind, [a, b], (c, h, w))


def combine(kind: str, a: View, b: View) -> View:
    """An elementwise layer, in the layout of the larger input."""
    shape = torch.broadcast_shapes(a.shape, b.shape)
    views = aligned([a.expand(shape), b.expand(shape)])
    size_a, size_b = (size_of(own for own in view.factors if own.axis != REPEAT) for view in views)
    lead = int(size_b > size_a)
    groups: list[list[tuple[Factor, Factor]]] = [[], [], []]
    dims = [
        list(zip(*(without_units(view.dims[at]) for view in views), strict=True))
        for at in range(len(shape))
    ]
    for pair in itertools.chain(*dims):
        axes = {own.axis for own in pair} - {REPEAT}
        if BATCH in axes and len(axes) > 1:
            raise Unsupported(MIXES_SAMPLES)
        if axes & set(AXES):
            groups[pair[lead].axis if pair[lead].axis in AXES else pair[1 - lead].axis].append(pair)
    for group in groups:
        group.sort(
            key=lambda pair: (
                pair[lead].axis in AXES,
                -pair[lead if pair[lead].axis in AXES else 1 - lead].step,
            )
        )
    layers = []
    for side, view in enumerate(views):
        own = [[pair[side] for pair in group] for group in groups]
        needed = [group if any(factor.axis in AXES for factor in group) else [] for group in own]
        layers.append(view.arranged(needed).layer)
    places = {
        pair: Factor(axis, size_of(own[0] for own in group[at + 1 :]), pair[0].size)
        for axis, group in enumerate(groups)
        for at, pair in enumerate(group)
    }
    result = []
    for pairs, first in zip(dims, views[lead].dims, strict=True):
        units = [
            own for own in first if own.size == 1 and own.axis in AXES and not groups[own.axis]
        ]
        result.append([places.get(pair, min(pair)) for pair in pairs] or units)
    return View.of(joined(kind, *layers), result)


def without_units(factors: Sequence[Factor]) -> list[Factor]:
    return [factor for factor in factors if factor.size > 1]


def leading_channels(view: View, dim: int) -> list[list[Factor]]:
    """The layout in which the dimension is the outermost part of the channels."""
    channels, rows, columns = view.groups(without=view.dims[dim])
    return [[*view.dims[dim], *channels], rows, columns]


def with_extent(view: View, dim: int, layer: Layer) -> View:
    """For a view with leading channels, on a layer that has more or fewer of them."""
    inner = view.layer.shape[CHANNELS] // view.shape[dim]
    dims = list(view.dims)
    dims[dim] = (Factor(CHANNELS, inner, layer.shape[CHANNELS] // inner),)
    return View.of(layer, dims)


def concatenate(views: Sequence[View], dim: int) -> View:
    if len(views) == 1:
        return views[0]
    views = aligned(views, but=dim)
    lead = max(range(len(views)), key=lambda at: views[at].has_batch)
    views[lead] = views[lead].solid()
    views = aligned(views, but=dim)
    layout = views[lead].groups(without=views[lead].dims[dim])
    arranged = []
    for view in views:
        others = (
            zip(without_units(a), without_units(b), strict=False)
            for a, b in zip(views[lead].dims, view.dims, strict=True)
        )
        same = dict(itertools.chain(*others))
        if any(
            (a.axis == BATCH) != (b.axis == BATCH) and b.axis != REPEAT for a, b in same.items()
        ):
            raise Unsupported(MIXES_SAMPLES)
        groups = [[same[own] for own in group if own.size > 1] for group in layout]
        own_layout = layout if view is views[lead] else groups
        arranged.append(view.arranged([[*view.dims[dim], *own_layout[CHANNELS]], *own_layout[1:]]))
    layers = [view.layer for view in arranged]
    shape = (sum(layer.shape[CHANNELS] for layer in layers), *layers[0].shape[1:])
    return with_extent(arranged[lead], dim, Layer("concat", layers, shape))


def narrow(view: View, dim: int, start: int, stop: int, step: int = 1) -> View:
    length = view.shape[dim]
    if (start, stop) == (0, length) and step == 1:
        return view
    if stop <= start:
        raise Unsupported("it makes an empty tensor")
    view = view.solid() if view.has_batch else view
    factors = without_units(view.dims[dim]) or list(view.dims[dim])
    axis = next((own for own in (ROWS, COLUMNS) if view.groups()[own] == factors), None)
    if axis is None and step == 1:
        view = view.arranged(leading_channels(view, dim))
        channels, rows, columns = view.layer.shape
        sizes = [size * channels // length for size in (start, stop - start, length - stop)]
        layer = view.layer.then(
            "split", (sizes[1], rows, columns), sizes=[*filter(None, sizes)], part=int(start > 0)
        )
        return with_extent(view, dim, layer)
    if axis is None:
        rest = view.groups(without=factors)
        view, axis = view.arranged([rest[CHANNELS], rest[ROWS] + rest[COLUMNS], factors]), COLUMNS
    shape, padding, stride = list(view.layer.shape), [0, 0, 0, 0], [1, 1]
    shape[axis], stride[axis - 1] = len(range(start, stop, step)), step
    padding[2 * axis - 2 : 2 * axis] = -start, stop - length
    layer = view.layer.then("pad", (shape[0], shape[1], shape[2]), padding=padding, stride=stride)
    dims = list(view.dims)
    dims[dim] = (Factor(axis, 1, shape[axis]),)
    return View.of(layer, dims)


def over_axes(kind: str, layer: Layer, axes: list[int]) -> Layer:
    c, h, w = (1 if axis in axes else layer.shape[axis] for axis in AXES)
    if axes == [ROWS, COLUMNS] and kind != "sum":
        return layer.then("avgpool" if kind == "mean" else "maxpool", (c, h, w), **{"global": True})
    over = [("channels", "rows", "columns")[axis] for axis in axes]
    return layer.then(kind, (c, h, w), over=over) if axes else layer


def reduce(kind: str, view: View, dims: Sequence[int]) -> View:
    """The mean, the sum or the max. The dimensions stay, with a size of 1."""
    view = view.solid()
    gone = {factor for dim in dims for factor in view.dims[dim]}
    if any(factor.axis == BATCH for factor in gone):
        raise Unsupported(MIXES_SAMPLES)
    groups = view.groups()
    whole = [axis for axis, group in enumerate(groups) if group and gone.issuperset(group)]

    def left_of(dim: Sequence[Factor]) -> list[Factor]:
        """A dimension that was one axis stays that axis, so that no layer has to move it."""
        if len(dim) == 1 and dim[0].axis in whole and groups[dim[0].axis] == list(dim):
            return [Factor(dim[0].axis, 1, 1)]
        return [own for own in dim if own.axis not in whole]

    view = View.of(over_axes(kind, view.layer, whole), map(left_of, view.dims))
    parts = [factor for dim in dims for factor in view.dims[dim] if factor.size > 1]
    if not parts:
        return view
    channels, rows, columns = view.groups(without=parts)
    if kind == "max":
        return reduce(kind, view.arranged([channels, rows + columns, parts]), dims)
    view = view.arranged([channels, rows, columns])
    return view.on(view.layer.then("scale", factor=1 / size_of(parts))) if kind == "mean" else view
