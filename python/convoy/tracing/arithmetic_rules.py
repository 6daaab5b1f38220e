"""Elementwise operations, reductions, and what is made of them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch

from convoy.tracing.joins import combine, reduce
from convoy.tracing.layers import Unsupported
from convoy.tracing.registry import Noise, as_view, rule
from convoy.tracing.views import View

Sizes = tuple[int, ...]
Dims = int | Sequence[int] | None


def apply(x: View, kind: str, **keys: Any) -> View:
    if not all(math.isfinite(value) for value in keys.values()):
        raise Unsupported("it has a constant that is not finite")
    return x.on(x.layer.then(kind, **keys))


def as_number(value: Any) -> float | None:
    if isinstance(value, torch.Tensor) and bool((value == value.flatten()[0]).all()):
        return float(value.flatten()[0])
    return float(value) if isinstance(value, int | float) else None


def ordered(a: Any, b: Any) -> tuple[Any, Any, float | None]:
    """A constant comes second, with its value if all of its elements have the same."""
    a, b = (a, b) if isinstance(a, View | Noise) else (b, a)
    number = as_number(b)
    if number is not None and isinstance(a, View) and isinstance(b, torch.Tensor):
        a = a.expand(torch.broadcast_shapes(a.shape, b.shape))
    return a, b, number


@rule("add")
def add(x: Any, other: Any, alpha: float = 1) -> Any:
    a, b, number = ordered(x, other if alpha == 1 else mul(other, alpha))
    if isinstance(a, Noise) and a.keep is None and number is not None:
        return dataclasses.replace(a, offset=a.offset + number)
    if number is not None:
        return apply(as_view(a), "shift", by=number) if number else a
    return combine("add", as_view(a), as_view(b))


@rule("mul", "multiply")
def mul(x: Any, other: Any) -> Any:
    if not any(isinstance(own, View | Noise) for own in (x, other)):
        return x * other
    a, b, number = ordered(x, other)
    if isinstance(a, Noise) and a.keep is not None and number is not None:
        return dataclasses.replace(a, scale=a.scale * number)
    if isinstance(a, Noise) != isinstance(b, Noise) and number is None:
        return masked(as_view(b), a) if isinstance(a, Noise) else masked(a, b)
    if number:
        return apply(as_view(a), "scale", factor=number) if number != 1 else a
    return combine("multiply", as_view(a), as_view(b))


@rule("sub", "subtract")
def sub(x: Any, other: Any, alpha: float = 1) -> Any:
    return add(x, other, -alpha)


@rule("rsub")
def rsub(x: Any, other: Any, alpha: float = 1) -> Any:
    return add(other, x, -alpha)


@rule("div", "divide", "true_divide")
def div(x: Any, other: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode is not None:
        raise Unsupported("it rounds")
    if isinstance(other, View | Noise):
        return mul(x, power(other, -1))
    return mul(x, 1 / (other.double() if isinstance(other, torch.Tensor) else other))


@rule("addcmul")
def addcmul(x: Any, tensor1: Any, tensor2: Any, value: float) -> Any:
    return add(x, mul(tensor1, tensor2), value)


@rule("lerp")
def lerp(x: Any, end: Any, weight: Any) -> Any:
    return add(x, mul(sub(end, x), weight))


@rule("pow")
def power(x: Any, exponent: Any) -> View:
    if (number := as_number(exponent)) is None:
        logarithm = (
            apply(x, "log")
            if isinstance(x, View)
            else torch.as_tensor(x, dtype=torch.float64).log()
        )
        return apply(mul(logarithm, exponent), "exp")
    return as_view(x) if number == 1 else apply(as_view(x), "power", exponent=number)


@rule("sqrt", "rsqrt", "square", "reciprocal")
def fixed_power(x: View, name: str) -> View:
    return power(x, {"sqrt": 0.5, "rsqrt": -0.5, "square": 2, "reciprocal": -1}[name])


@rule("neg")
def negate(x: View) -> Any:
    return mul(x, -1)


@rule(
    "relu",
    "relu6",
    "silu",
    "hardswish",
    "sigmoid",
    "hardsigmoid",
    "tanh",
    "mish",
    "abs",
    "exp",
    "log",
    "erf",
)
def function(x: View, name: str) -> View:
    return apply(as_view(x), name)


@rule("log1p")
def log1p(x: View) -> View:
    return apply(add(x, 1), "log")


@rule("log_sigmoid")
def log_sigmoid(x: View) -> Any:
    return negate(apply(negate(x), "softplus"))


@rule("gelu")
def gelu(x: View, approximate: str) -> View:
    return apply(x, "gelu" if approximate == "none" else "gelu_tanh")


@rule("leaky_relu")
def leaky_relu(x: View, negative_slope: float) -> View:
    return apply(x, "leaky_relu", slope=float(negative_slope))


@rule("elu")
def elu(x: View, alpha: float, scale: float = 1, input_scale: float = 1) -> Any:
    if input_scale != 1:
        raise Unsupported("it has an input_scale")
    return mul(apply(x, "elu", alpha=float(alpha)), scale)


@rule("selu")
def selu(x: View) -> Any:
    return elu(x, 1.6732632423543772, 1.0507009873554805)


@rule("celu")
def celu(x: View, alpha: float) -> Any:
    return elu(div(x, alpha), 1, alpha)


@rule("softplus")
def softplus(x: View, beta: float, threshold: float) -> Any:
    if threshold < 17:  # beyond which fp32 cannot tell the function from its input
        raise Unsupported("its threshold cuts the function short")
    return div(apply(mul(x, beta), "softplus"), beta)


@rule("prelu")
def prelu(x: View, weight: Any) -> Any:
    slopes = as_view(weight).reshape([*weight.shape, *[1] * (len(x.dims) - 2)])
    positive = apply(x, "relu")
    return add(positive, mul(sub(x, positive), slopes))


@rule("hardtanh")
def hardtanh(x: View, min_val: float, max_val: float) -> View:
    return apply(x, "relu6") if (min_val, max_val) == (0, 6) else clamp(x, min_val, max_val)


@rule("clamp", "clip", "clamp_min", "clamp_max")
def clamp(x: View, min: Any = None, max: Any = None) -> View:
    keys: dict[str, Any] = {}
    for key, bound in (("min", min), ("max", max)):
        if (number := as_number(bound)) is not None:
            keys |= {key: number} if math.isfinite(number) else {}
        elif bound is not None:
            x = extreme(x, "max" if key == "min" else "min", other=bound)
    return apply(x, "clamp", **keys) if keys else x


# Reductions


def reduced(kind: str, x: View, dim: Dims, keepdim: bool = True) -> View:
    every = range(len(x.dims))
    dims = [every[at] for at in ([dim] if isinstance(dim, int) else dim or every)]
    view = reduce(kind, x, dims)
    return view if keepdim else view.permute(at for at in every if at not in dims)


@rule("mean", "sum")
def mean_or_sum(x: View, name: str, dim: Dims = None, keepdim: bool = False) -> View:
    return reduced(name, x, dim, keepdim)


@rule("amax", "amin", "max", "min", "maximum", "minimum")
def extreme(x: Any, name: str, dim: Dims = None, keepdim: bool = False, other: Any = None) -> Any:
    sign = 1 if "max" in name else -1
    if other is not None:
        return mul(combine("maximum", as_view(mul(x, sign)), as_view(mul(other, sign))), sign)
    values = mul(reduced("max", mul(x, sign), dim, keepdim), sign)
    has_indices = name in ("max", "min") and dim is not None
    return [values, Unsupported("its indices are used")] if has_indices else values


@rule("var", "std", "var_mean", "std_mean")
def spread(
    x: View,
    name: str,
    dim: Dims = None,
    keepdim: bool = False,
    unbiased: bool = True,
    correction: float | None = None,
) -> Any:
    mean = reduced("mean", x, dim)
    result = reduced("mean", power(sub(x, mean), 2), dim, keepdim)
    count = math.prod(x.shape) // math.prod(mean.shape)
    result = mul(result, count / (count - (int(unbiased) if correction is None else correction)))
    result = root(result, 2) if name.startswith("std") else result
    return [result, mean.reshape(result.shape)] if name.endswith("_mean") else result


def root(x: View, degree: float) -> View:
    """Of a norm, which in PyTorch has a gradient of zero where it is zero."""
    return power(clamp(x, torch.finfo(torch.float32).tiny), 1 / degree) if degree != 1 else x


@rule("linalg_vector_norm", "norm")
def norm(x: View, ord: Any = 2, p: Any = None, dim: Dims = None, keepdim: bool = False) -> View:
    degree = p or ord
    if degree == math.inf:
        return reduced("max", apply(x, "abs"), dim, keepdim)
    if not isinstance(degree, int | float) or degree < 1:
        raise Unsupported(f"its order is {degree}")
    return root(
        reduced("sum", power(x if degree == 2 else apply(x, "abs"), degree), dim, keepdim), degree
    )


@rule("softmax", "log_softmax", "logsumexp")
def softmax(x: View, name: str, dim: Dims, shape: Sizes) -> Any:
    largest = reduced("max", x, dim)
    shifted = sub(x, largest)
    grown = apply(shifted, "exp")
    total = reduced("sum", grown, dim)
    if name == "logsumexp":
        return add(largest, apply(total, "log")).reshape(shape)
    return div(grown, total) if name == "softmax" else sub(shifted, apply(total, "log"))


# Dropout


@rule("dropout")
def dropout(x: View, p: float, train: bool) -> View:
    return apply(x.solid(), "dropout", p=float(p)) if train and p > 0 else x


@rule("feature_dropout")
def channel_dropout(x: View, p: float, train: bool) -> View:
    shape = (*x.shape[:2], *[1] * (len(x.dims) - 2))
    return masked(x, Noise(shape, 1 - p, 1 / (1 - p))) if train and p > 0 else x


@rule("bernoulli")
def bernoulli(x: Any, shape: Sizes, p: Any = None) -> Noise:
    if (keep := as_number(x if p is None else p)) is None:
        raise Unsupported("its probability varies")
    return Noise(shape, keep)


@rule("rand", "rand_like")
def uniform(shape: Sizes) -> Noise:
    return Noise(shape, None)


@rule("floor", "lt")
def threshold(x: Any, name: str, other: Any = None) -> Noise:
    if (
        not isinstance(x, Noise)
        or x.keep is not None
        or (name == "lt" and as_number(other) is None)
    ):
        raise Unsupported("Convoy has no such layer")
    return Noise(x.shape, x.offset if name == "floor" else other - x.offset)


def masked(x: View, noise: Noise) -> View:
    """Its layers scale what they keep by 1 / keep, and so must the module, before or after."""
    if noise.keep is None or not x.has_batch or noise.shape[:1] != x.shape[:1]:
        raise Unsupported("its random numbers are no mask for each sample")
    if noise.scale == 1 and x.layer.type == "scale":
        noise = dataclasses.replace(noise, scale=x.layer.keys["factor"])
        x = x.on(x.layer.inputs[0])
    assert noise.keep is not None
    if not math.isclose(noise.keep * noise.scale, 1):
        raise Unsupported("it drops values without scaling up the rest, as dropout does")
    p = round(1 - noise.keep, 15)
    if p == 0 or noise.shape == x.shape:
        return dropout(x, p, train=True)
    if math.prod(noise.shape[1:]) == 1:
        return apply(x, "drop_path", p=p)
    ones = View.of_tensor(torch.ones(noise.shape[1:]), noise.shape[1:])
    return combine("multiply", x, apply(ones, "dropout", p=p))
