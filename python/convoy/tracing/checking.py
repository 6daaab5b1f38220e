"""Holds a captured network to its module, in float64, where a mistake cannot hide in roundings."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from convoy.errors import CaptureError

TOLERANCE = 1e-6  # of a tensor's norm. Constants are rounded to float32
TRAINING_BATCH, EVALUATION_BATCH = (
    3,
    2,
)  # unlike the traced one, in case that has got into a constant


class InFloat64(TorchFunctionMode):
    """For modules that ask for float32 by name."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def widen(dtype: torch.dtype) -> torch.dtype:
            return torch.float64 if dtype == torch.float32 else dtype

        args, kwargs = tree_map_only(torch.dtype, widen, (args, kwargs or {}))
        if function is torch.rms_norm or function is nn.functional.rms_norm:
            eps = args[3] if len(args) > 3 else kwargs.get("eps")
            args, kwargs = args[:3], kwargs | {"eps": eps or torch.finfo(torch.float32).eps}
        return (Tensor.double if function is Tensor.float else function)(*args, **kwargs)


class KeepingAll(TorchDispatchMode):
    """A dropout then only scales, which shows its probability."""

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        name = function.overloadpacket.__name__.removesuffix("_")
        if name in ("rand", "rand_like"):
            return result.fill_(torch.nan)  # which marks it for the next line
        is_mask = name == "bernoulli" or (name in ("floor", "lt") and args[0].isnan().all())
        return result.fill_(1) if is_mask else result


@contextlib.contextmanager
def exactly() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with InFloat64(), KeepingAll():
            yield
    finally:
        torch.set_default_dtype(before)


def widen_and_shake(module: nn.Module, generator: torch.Generator) -> None:
    """A norm that starts at zero would hide its whole branch."""
    for part in module.double().modules():
        for name, own in vars(part).items():
            if isinstance(own, Tensor) and own.is_floating_point():
                vars(part)[name] = own.double()
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.numel() > 0 and tensor.min() == tensor.max():
            tensor += 0.05 + 0.1 * torch.rand(
                tensor.shape, generator=generator, dtype=torch.float64
            )


def results_of(module: nn.Module, images: Tensor, weights: Tensor | None) -> dict[str, Tensor]:
    """With `weights` for its outputs, it is trained."""
    with torch.set_grad_enabled(weights is not None), exactly():
        output = tree_leaves(module(images.clone()))[0].reshape(len(images), -1)
    results = {"the output": output.detach()}
    if weights is not None:
        module.zero_grad()
        (output * weights).sum().backward()
        for name, own in module.state_dict(keep_vars=True).items():
            if own.requires_grad:
                results[f"the gradient of {name}"] = (
                    torch.zeros_like(own) if own.grad is None else own.grad
                )
            elif own.is_floating_point():
                results[name] = own
    return results


def compare(
    theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor], mode: str, cause: str
) -> None:
    """Some gradients are zero but for roundings, as that of a bias before a norm is."""
    gradients = [own.norm() for name, own in theirs.items() if name.startswith("the gradient")]
    floor = 1e-5 * float(max(gradients, default=0))
    for name in ["the output", *reversed([*theirs])]:  # from the end, where a difference begins
        if not theirs[name].isfinite().all():
            raise CaptureError(
                f"in {mode} the module gives values that are not finite for {name}, on images "
                "of noise; mend that"
            )
        size = float(theirs[name].norm()) + (floor if name.startswith("the gradient") else 0)
        error = float((ours.get(name, torch.zeros(())) - theirs[name]).norm())
        if not error <= TOLERANCE * size:
            raise CaptureError(
                f"in {mode} the captured network and the module differ in {name}, by "
                f"{error / max(size, 1e-300):.2g} of its size; {cause}"
            )


def check(module: nn.Module, captured: nn.Module, shape: Sequence[int], outputs: int) -> None:
    """It changes both."""
    if odd := module.state_dict().keys() ^ captured.state_dict().keys():
        raise CaptureError(
            f"trained weights would not load into the module because of {min(odd)}; use "
            "PyTorch's own norms"
        )
    generator = torch.Generator().manual_seed(0)
    widen_and_shake(module, generator)
    captured.double().load_state_dict(module.state_dict())

    def noise(*sizes: int) -> Tensor:
        return torch.randn(sizes, generator=generator, dtype=torch.float64)

    images, weights = noise(TRAINING_BATCH, *shape), noise(TRAINING_BATCH, outputs)
    compare(
        results_of(module, images, weights),
        results_of(captured.train(), images, weights),
        "training",
        "look there for a gradient of its own making, a hook, or something that depends on the "
        "batch's size or on earlier calls",
    )
    images = noise(EVALUATION_BATCH, *shape)
    compare(
        results_of(module.eval(), images, None),
        results_of(captured.eval(), images, None),
        "evaluation",
        "only dropout, drop path and batch norm may depend on self.training, and F.dropout "
        "needs training=self.training",
    )
