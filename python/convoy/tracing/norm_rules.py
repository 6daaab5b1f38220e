"""Batch, group, instance, layer and RMS norms."""

from collections.abc import Sequence
from typing import Any

import torch

from convoy.tracing.arithmetic_rules import add, mul, power, reduced, sub
from convoy.tracing.layers import Layer, Unsupported, Use
from convoy.tracing.operands import source_of, use_of
from convoy.tracing.registry import Standardized, as_view, rule
from convoy.tracing.views import BATCH, View, merged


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
        is_constant = isinstance(running_var, torch.Tensor)
        factor = power(as_view(running_var + eps) if is_constant else add(running_var, eps), -0.5)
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
