"""Convolutions, linear layers, norms, pools and interpolation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from convoy.network import blur_filter, window_of
from convoy.tracing.arithmetic_rules import add, mul, power, reduced, sub
from convoy.tracing.layers import Layer, Shape, Unsupported, Use
from convoy.tracing.registry import Standardized, as_view, rule
from convoy.tracing.shape_rules import transpose
from convoy.tracing.views import BATCH, CHANNELS, Factor, View, merged

Sizes = tuple[int, ...]
LARGEST_WINDOW = 63
MOST_PRODUCTS = 1 << 22  # for each sample, of a matrix product that is spelled out


def source_of(value: Any) -> str | torch.Tensor | None:
    return (
        value
        if isinstance(value, torch.Tensor)
        else value.source()
        if isinstance(value, View)
        else None
    )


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
    keys = {
        "channels": channels,
        "size": pair(weight.shape[2:], dims, 1),
        "stride": pair(stride, dims, 1),
        "padding": "same"
        if padding == "same"
        else pair([0] if padding == "valid" else padding, dims, 0),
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


# Norms


def affine_uses(weight: Any, bias: Any, channels: int) -> dict[str, Use]:
    """One that the module lacks, or computes, is a constant that changes nothing."""
    pairs = ((".weight", weight, torch.ones(())), (".bias", bias, torch.zeros(())))
    if any(own is not None and source_of(own) is None for _, own, _ in pairs):
        return affine_uses(None, None, channels)
    return {
        key: use_of(neutral if own is None else own, [channels], key) for key, own, neutral in pairs
    }


def scaled(y: View, weight: Any, bias: Any, shape: Sequence[int]) -> View:
    y = y if weight is None else mul(y, weight.reshape(shape))
    return y if bias is None else add(y, bias.reshape(shape))


def norm_layer(kind: str, x: View, dim: int, weight: Any, bias: Any, **keys: Any) -> View:
    x = x.with_channels(dim)
    channels = x.shape[dim]
    y = x.on(Layer(kind, [x.layer], x.layer.shape, keys, affine_uses(weight, bias, channels)))
    if all(own is None or source_of(own) is not None for own in (weight, bias)):
        return y
    return scaled(y, weight, bias, [channels, *[1] * (len(x.dims) - 1 - dim % len(x.dims))])


def standardized(x: View, gain: Any, eps: float) -> Standardized:
    """timm's StdConv2d and ScaledStdConv2d have batch_norm take the filters for channels."""
    scale = 1.0
    if isinstance(gain, View) and gain.layer.type == "scale":
        gain, scale = gain.on(gain.layer.inputs[0]), gain.layer.keys["factor"]
    return Standardized(x, eps, gain and use_of(gain, [], "gain").source, scale, x.shape)


@rule("batch_norm")
def batch_norm(
    x: View,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> View | Standardized:
    if not training:
        shape = [x.shape[1], *[1] * (len(x.dims) - 2)]
        factor = power(
            as_view(running_var + eps)
            if isinstance(running_var, torch.Tensor)
            else add(running_var, eps),
            -0.5,
        )
        factor = factor if weight is None else mul(factor, weight)
        return scaled(sub(x, running_mean.reshape(shape)), factor, bias, shape)
    if running_mean is None and bias is None and x.shape[0] == 1 and x.source() is not None:
        return standardized(x, weight, eps)
    if not all(isinstance(source_of(own), str) for own in (running_mean, running_var)):
        raise Unsupported("it keeps no running statistics in the state dict")
    y = norm_layer("norm", x, 1, None, None, eps=eps, momentum=momentum)
    statistics = {".running_mean": running_mean, ".running_var": running_var}
    is_plain = all(own is None or source_of(own) is not None for own in (weight, bias))
    y.layer.tensors = affine_uses(weight, bias, x.shape[1]) | {
        key: use_of(own, x.shape[1:2], key) for key, own in statistics.items()
    }
    return y if is_plain else scaled(y, weight, bias, [x.shape[1], *[1] * (len(x.dims) - 2)])


@rule("group_norm")
def group_norm(x: View, num_groups: int, weight: Any, bias: Any, eps: float) -> View:
    if any(own.axis != BATCH for own in merged(x.dims[0])):
        raise Unsupported("its first dimension is not the batch")
    return norm_layer("group_norm", x, 1, weight, bias, groups=num_groups, eps=eps)


@rule("instance_norm")
def instance_norm(x: View, weight: Any, bias: Any, running_mean: Any, eps: float) -> View:
    if running_mean is not None:
        raise Unsupported("it tracks running statistics")
    return group_norm(x, x.shape[1], weight, bias, eps)


@rule("rms_norm")
def rms_norm(x: View, normalized_shape: Sequence[int], weight: Any, eps: float | None) -> View:
    squares = reduced("mean", power(x, 2), range(-len(normalized_shape), 0))
    factor = power(add(squares, torch.finfo(torch.float32).eps if eps is None else eps), -0.5)
    return scaled(mul(x, factor), weight, None, normalized_shape)


@rule("layer_norm")
def layer_norm(
    x: View, normalized_shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> View:
    if len(normalized_shape) == 1:
        return norm_layer("layer_norm", x, -1, weight, bias, eps=eps)
    centred = sub(x, reduced("mean", x, range(-len(normalized_shape), 0)))
    return scaled(rms_norm(centred, normalized_shape, weight, eps), None, bias, normalized_shape)


# Pools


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
        if max(size) > LARGEST_WINDOW and size == list(source.shape[1:]) and not any(padding):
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
        y = x.map(
            lambda source: source.then(
                "avgpool", map_shape(shape), output=list(map_shape(shape)[1:])
            )
        )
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
