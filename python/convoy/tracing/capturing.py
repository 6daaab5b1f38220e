"""The steps of `capture`: trace, write, read back through the program, and check."""

import contextlib
import copy
import io
import json
import logging
import re
import traceback
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from convoy.errors import CaptureError, InputError
from convoy.network import Network
from convoy.torch_network import TorchNetwork
from convoy.tracing.checking import check
from convoy.tracing.model_file import ModelFile
from convoy.tracing.translation import Translator

TRACED_BATCH = 5
Numbers = float | Sequence[float] | None


class DoesNotRun(CaptureError):
    """The module itself fails, or torch.export on it."""


def is_capture(path: Path) -> bool:
    try:
        with safe_open(path, "pt") as file:
            return "captured" in (file.metadata() or {})
    except SafetensorError:
        return False


def working_copy(module: nn.Module) -> nn.Module:
    """In training mode. Parts that its user has put in evaluation mode stay so."""
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise CaptureError(
            f"capture takes a torch.nn.Module in Python, and not a {type(module).__name__}"
        )
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel) or hasattr(
        module, "_orig_mod"
    ):
        raise CaptureError("the module is wrapped for DDP or torch.compile; capture the one inside")
    state = module.state_dict()
    for name, tensor in state.items():
        if not isinstance(tensor, torch.Tensor) or nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise CaptureError(
                f"{name} has no values; run a lazy module once, and keep only tensors in the "
                "state dict"
            )
    twin = copy.deepcopy(module).to("cpu", torch.float32)
    return twin if twin.training else twin.train()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """torch.export logs and prints at length what it also raises."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def trace(module: nn.Module, shape: Sequence[int]) -> ModelFile:
    state = module.state_dict(keep_vars=True)
    firsts = {id(tensor): name for name, tensor in reversed(state.items())}
    names = {name: firsts[id(tensor)] for name, tensor in state.items()}
    try:
        with quietly():
            program = torch.export.export(
                module, (torch.zeros(TRACED_BATCH, *shape),), strict=False
            )
    except Exception as error:
        raise DoesNotRun(explain(error, shape)) from error
    return ModelFile(Translator(program, names).output(), state, names)


def explain(error: Exception, shape: Sequence[int]) -> str:
    frames = [
        own
        for own in traceback.extract_tb(error.__traceback__)[1:]
        if "/torch/" not in own.filename
    ]
    place = f" at {frames[-1].filename}:{frames[-1].lineno} ({frames[-1].line})" if frames else ""
    if "DataDependent" in type(error).__name__:
        return (
            f"cannot capture the branch or number{place}: it depends on a tensor's values; "
            "write it without one"
        )
    reason = (str(error).strip() or type(error).__name__).splitlines()[0]
    return (
        f"the module cannot be traced on images of {tuple(shape)}{place}: {reason}; "
        "check that shape"
    )


def holds_at_other_sizes(module: nn.Module, shape: Sequence[int], text: str) -> bool:
    """Whether it traces alike on a smaller image, and a larger with an even and an odd side."""
    side = -(-max(shape[1:]) // 32) * 32

    def is_alike(height: int, width: int) -> bool | None:
        try:
            return trace(module, (shape[0], height, width)).text() == text
        except DoesNotRun:
            return None
        except CaptureError:
            return False

    larger = is_alike(2 * side, side + 33)
    # Only an odd side tells that padding from numbers.
    if larger is None and 'padding = "same"' not in text:
        larger = is_alike(2 * side, side + 32)
    return bool(larger) and (side <= 64 or is_alike(64, 64) is not False)


def preprocessing_of(
    module: nn.Module, shape: Sequence[int], mean: Numbers, std: Numbers
) -> dict[str, Any]:
    if (mean is None) != (std is None):
        raise InputError("mean and std go together; give both, or neither")
    config = getattr(module, "pretrained_cfg", None) or {}
    found: dict[str, Any] = {"image_shape": list(shape)}
    if len(config.get("mean", ())) == shape[0]:
        found |= {key: list(config[key]) for key in ("mean", "std")}
        found["short_side"] = max(int(min(shape[1:]) / config.get("crop_pct", 1)), min(shape[1:]))
        found["interpolation"] = (
            "bicubic" if config.get("interpolation") == "bicubic" else "bilinear"
        )
    for key, given in (("mean", mean), ("std", std)) if mean is not None else ():
        values = torch.as_tensor(given, dtype=torch.float64).flatten().tolist()
        found[key] = values * shape[0] if len(values) == 1 else values
    return found


def write_capture(
    module: nn.Module,
    shape: Sequence[int],
    path: Path,
    classes: Sequence[str] | None,
    mean: Numbers,
    std: Numbers,
) -> None:
    shape = [int(size) for size in shape]
    if len(shape) != 3 or min(shape) < 1:
        raise InputError(f"the shape is {tuple(shape)}; give one image's, as in (3, 224, 224)")
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        twin = working_copy(module)
        facts = preprocessing_of(twin, shape, mean, std)
        model = trace(twin, shape)
        text, outputs = model.text(), model.layers[-1].shape[0]
        if classes is not None and len(classes) != outputs:
            raise InputError(
                f"there are {len(classes)} classes for the module's {outputs} outputs; name each"
            )
        if not holds_at_other_sizes(twin, shape, text):
            text = f"image_size = {shape[1:]}\n{text}"
        facts |= {
            "format": "pt",
            "convoy_format": 1,
            "captured": True,
            "model": re.sub(r"\W", "_", type(module).__name__) + ".toml",
            "model_toml": text,
            "classes": [str(name) for name in classes or ()],
        }
        metadata = {
            key: own if isinstance(own, str) else json.dumps(own) for key, own in facts.items()
        }
        path.write_bytes(with_sorted_header(save(tensors_of(twin), metadata)))
        try:
            network = Network.export(path, {}, path.parent)
        except InputError as error:
            raise CaptureError(
                f"the captured network is beyond what Convoy takes: {error}"
            ) from None
        check(twin, TorchNetwork(network), shape, outputs)


def with_sorted_header(file: bytes) -> bytes:
    """safetensors orders the metadata at random, and a run resumes only with the same `init`."""
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.dumps(json.loads(file[8:end]), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + file[end:]


def tensors_of(module: nn.Module) -> dict[str, torch.Tensor]:
    """Convoy holds them all as float32, but for a norm's count of batches."""
    tensors = {}
    for name, tensor in module.state_dict().items():
        own = tensor.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        is_count = name.endswith("num_batches_tracked")
        if not is_count and (not own.isfinite().all() or (own.to(tensor.dtype) != tensor).any()):
            raise CaptureError(
                f"{name} has values that are not finite, or that float32 cannot hold; mend it"
            )
        tensors[name] = tensor.clone() if is_count else own
    return tensors
