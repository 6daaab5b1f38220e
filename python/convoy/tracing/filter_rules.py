"""Convolutions, linear layers and matrix products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from convoy.network import blur_filter
from convoy.tracing.arithmetic_rules import add, mul, reduced
from convoy.tracing.layers import Layer, Shape, Unsupported, Use
from convoy.tracing.operands import (
    Sizes,
    map_shape,
    pair,
    source_of,
    use_of,
    window_keys,
)
from convoy.tracing.registry import Standardized, as_view, rule
from convoy.tracing.shape_rules import transpose
from convoy.tracing.views import BATCH, CHANNELS, Factor, View, merged

MOST_PRODUCTS = 1 << 22  # for each sample, of a matrix product that is spelled out


def as_blur(source: Layer, weight: Any, keys: dict[str, Any], shape: Shape) -> Layer | None:
    """timm's BlurPool2d."""
    (size, other), (stride, across) = keys["size"], keys["stride"]
    is_blur = (
        isinstance(weight, torch.Tensor)
        and (size, stride, keys["groups"]) == (other, across, shape[CHANNELS])
        and max(stride, 2) <= size <= 9
        and (keys["padding"], keys["dilation"], keys["bias"]) == ([0, 0], [1, 1], False)
        and source.keys == {"padding": [(stride + size - 2) // 2] * 4, "mode": "reflect"}
        and weight.shape[1] == 1
        and np.all(weight.numpy() == blur_filter(size))
    )
    return source.inputs[0].then("blurpool", shape, size=size, stride=stride) if is_blur else None


@rule("conv1d", "conv2d")
def convolution(
    x: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Any,
    dilation: Sequence[int],
    groups: int,
    shape: Sizes,
) -> View:
    dims, channels = len(weight.shape) - 2, weight.shape[0]
    if padding != "same":
        padding = pair([0] if padding == "valid" else padding, dims, 0)
    keys = {
        "channels": channels,
        "size": pair(weight.shape[2:], dims, 1),
        "stride": pair(stride, dims, 1),
        "padding": padding,
        "dilation": pair(dilation, dims, 1),
        "groups": groups,
        "bias": "always" if source_of(bias) is not None else False,
    }
    tensors = {}
    if isinstance(weight, Standardized):
        keys |= {"standardize": True, "eps": weight.eps}
        if weight.gain is not None or weight.scale != 1:
            keys["gain"] = weight.scale
            tensors[".gain"] = Use(
                torch.ones(()) if weight.gain is None else weight.gain, (channels, 1, 1, 1)
            )
    filters = weight.weight if isinstance(weight, Standardized) else weight
    tensors = {".weight": use_of(filters, [*weight.shape[:2], *keys["size"]], "filter"), **tensors}
    if keys["bias"]:
        tensors[".bias"] = use_of(bias, [channels], "bias")

    def convolve(source: Layer) -> Layer:
        if blur := as_blur(source, weight, keys, map_shape(shape)):
            return blur
        source, own = window_keys(source, keys, 0)
        return Layer("conv", [source], map_shape(shape), own, tensors)

    y = as_view(x).map(convolve)
    return y if bias is None or keys["bias"] else add(y, bias.reshape([channels, *[1] * dims]))


@rule("linear")
def linear(x: Any, weight: Any, bias: Any = None) -> Any:
    x = as_view(x)
    if source_of(weight) is None or len(weight.shape) != 2:
        y = spelled_product(x, transpose(as_view(weight)) if len(weight.shape) == 2 else weight)
        return y if bias is None else add(y, bias)
    channels = weight.shape[0]
    has_bias = source_of(bias) is not None
    flattens = x.is_in_order(x.dims[-1]) and all(
        own.axis == BATCH for dim in x.dims[:-1] for own in merged(dim)
    )
    x = x if flattens else x.with_channels(-1)
    keys = {"channels": channels, "bias": "always" if has_bias else False, "flatten": flattens}
    tensors = {".weight": use_of(weight, weight.shape, "weight")}
    tensors |= {".bias": use_of(bias, [channels], "bias")} if has_bias else {}
    _, rows, columns = (1, 1, 1) if flattens else x.layer.shape
    layer = Layer("linear", [x.layer], (channels, rows, columns), keys, tensors)
    outer = (merged(dim) if flattens else dim for dim in x.dims[:-1])
    y = View.of(layer, [*outer, [Factor(CHANNELS, 1, channels)]])
    return y if bias is None or has_bias else add(y, bias)


def spelled_product(a: View, b: View) -> View:
    """A vector times a matrix, as products and their sums. Attention would be far too large."""
    if len(b.dims) == 1:
        return reduced("sum", mul(a, b), -1, keepdim=False)
    left = View.of(a.layer, [*a.dims, ()])
    right = View.of(b.layer, [*b.dims[:-2], (), *b.dims[-2:]])
    sizes = torch.broadcast_shapes(left.shape, right.shape)
    has_vector = sizes[-1] == 1 or all(own.axis == BATCH for own in merged(a.dims[-2]))
    if not has_vector or math.prod(sizes[1:]) > MOST_PRODUCTS:
        raise Unsupported("it multiplies two matrices, as attention does")
    return reduced("sum", mul(left, right), -2, keepdim=False)


@rule("matmul", "mm", "bmm")
def matmul(x: Any, other: Any = None, mat2: Any = None) -> Any:
    b = mat2 if other is None else other
    if isinstance(b, torch.Tensor) and b.ndim == 2:
        return linear(x, b.T)
    return linear(x, transpose(b)) if len(b.shape) == 2 else spelled_product(as_view(x), as_view(b))


@rule("addmm")
def addmm(x: Any, mat1: Any, mat2: Any, beta: float, alpha: float) -> Any:
    return add(mul(x, beta), matmul(mat1, mat2), alpha)
