"""The table of PyTorch's operations, and the values that they take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from convoy.tracing.layers import Unsupported
from convoy.tracing.views import View

Rule = TypeVar("Rule", bound=Callable[..., Any])
# A rule takes those arguments of the operation that it names. The first is `x`, whatever ATen calls
# it. `shape` is the result's, and `name` the operation's.
RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class Noise:
    """A random mask, on its way to a product that is a dropout."""

    shape: tuple[int, ...]
    keep: float | None  # None while it is uniform, from `offset` on
    scale: float = 1
    offset: float = 0


@dataclass(frozen=True)
class Standardized:
    """A filter with weight standardization, on its way to a convolution."""

    weight: View
    eps: float
    gain: str | torch.Tensor | None
    scale: float
    shape: tuple[int, ...]


def as_view(value: Any) -> View:
    if isinstance(value, Noise):
        raise Unsupported("it uses random numbers for something other than dropout or drop path")
    if isinstance(value, Standardized):
        raise Unsupported("it uses a standardized tensor for something other than a convolution")
    return value if isinstance(value, View) else View.of_constant(torch.as_tensor(value))
