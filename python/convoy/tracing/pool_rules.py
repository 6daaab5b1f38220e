"""Pools and interpolation."""

import math
from collections.abc import Sequence
from typing import Any

from convoy.tracing.arithmetic_rules import reduced
from convoy.tracing.layers import Layer, Unsupported
from convoy.tracing.operands import (
    LARGEST_WINDOW,
    Sizes,
    map_shape,
    pair,
    window_keys,
)
from convoy.tracing.registry import rule
from convoy.tracing.views import View


@rule("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d")
def pool(
    x: View,
    name: str,
    shape: Sizes,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    dilation: Sequence[int] = (1,),
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> View:
    if set(dilation) != {1} or divisor_override is not None:
        raise Unsupported("it has a dilation or a divisor_override")
    dims, kind = int(name[-2]), name[:3] + "pool"
    size = pair(kernel_size, dims, 1)
    keys: dict[str, Any] = {
        "size": size,
        "stride": pair(stride or kernel_size, dims, 1),
        "padding": pair(padding, dims, 0),
        "ceil": ceil_mode,
    }
    keys |= {} if count_include_pad else {"count_padding": False}

    def slide(source: Layer) -> Layer:
        covers_all = size[0] >= source.shape[1] and size[1] >= source.shape[2]
        if max(size) > LARGEST_WINDOW and covers_all and not any(padding):
            return source.then(kind, map_shape(shape), **{"global": True})
        source, own = window_keys(source, keys, -math.inf if kind == "maxpool" else None)
        return source.then(kind, map_shape(shape), **own)

    return x.map(slide)


@rule("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d")
def adaptive_pool(x: View, name: str, shape: Sizes) -> Any:
    dims = range(-int(name[-2]), 0)
    kind = "mean" if "avg" in name else "max"
    if all(shape[dim] in (1, x.shape[dim]) for dim in dims) and 1 in shape[dims[0] :]:
        y = reduced(kind, x, [dim for dim in dims if shape[dim] == 1])
    elif kind == "mean":
        pooled = map_shape(shape)
        y = x.map(lambda source: source.then("avgpool", pooled, output=list(pooled[1:])))
    else:
        y = adaptive_max_pool(x, shape, dims)
    return y if kind == "mean" else [y, Unsupported("its indices are used")]


def adaptive_max_pool(x: View, shape: Sizes, dims: range) -> View:
    """Its windows are those of a plain pool only at some sizes."""
    sizes, strides = [], []
    for inputs, outputs in ((x.shape[dim], shape[dim]) for dim in dims):
        stride = max(inputs // outputs, 1)
        size = inputs - (outputs - 1) * stride
        windows = [
            (at * inputs // outputs, -(-(at + 1) * inputs // outputs)) for at in range(outputs)
        ]
        if windows != [(at * stride, at * stride + size) for at in range(outputs)]:
            raise Unsupported(f"its windows from {inputs} to {outputs} are uneven")
        sizes.append(size)
        strides.append(stride)
    return pool(x, f"max_pool{len(dims)}d", shape, sizes, strides, [0], ceil_mode=False)


@rule("upsample_nearest2d", "upsample_bilinear2d")
def interpolate(
    x: View,
    name: str,
    shape: Sizes,
    scale_factors: Sequence[float] | None = None,
    align_corners: bool = False,
) -> View:
    pairs = list(zip(x.shape[2:], shape[2:], strict=True))
    if (
        scale_factors
        and not align_corners
        and any(a * f != b for (a, b), f in zip(pairs, scale_factors, strict=True))
    ):
        raise Unsupported("its scale_factor gives no whole size; give size= instead")
    multiplies = all(outputs % inputs == 0 for inputs, outputs in pairs)
    keys: dict[str, Any] = (
        {"factor": [b // a for a, b in pairs]} if multiplies else {"size": list(shape[2:])}
    )
    if "bilinear" in name:
        keys |= {"mode": "bilinear", "align_corners": align_corners}
    return x.map(lambda source: source.then("resize", map_shape(shape), **keys))
