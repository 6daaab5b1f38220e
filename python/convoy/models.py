"""Models on their way in from PyTorch, and out to PyTorch and ONNX."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from convoy import keywords
from convoy.errors import needing
from convoy.files import publishing
from convoy.keywords import StrPath
from convoy.options import documented

if TYPE_CHECKING:
    import torch


def capture(
    module: "torch.nn.Module",
    shape: Sequence[int],
    path: StrPath,
    *,
    classes: Sequence[str] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
) -> Path:
    """Writes a module's graph and weights as one file for `init`, and leaves the module as it is.

    `shape` is one image's, (C, H, W). Trained weights load back into the module with strict=True.
    Before anything is written, the captured network has to give the module's outputs and gradients.
    What Convoy cannot compute raises a CaptureError that names the operation and its place.

    `classes` names the outputs, which otherwise go with the data's classes by position. `mean` and
    `std` are those that pretrained weights expect. By default they are a timm model's own, or else
    the data's.
    """
    with needing("torch"):
        from convoy.tracing import capturing
    with publishing(path, capturing.is_capture) as pending:
        capturing.write_capture(module, shape, pending, classes, mean, std)
    return Path(path).expanduser()


@documented(keywords.export_table)
def to_torch(
    weights: StrPath | None = None, **options: Unpack[keywords.ExportOptions]
) -> "torch.nn.Module":
    """Returns the model as a module in evaluation mode, with the tensors' own names.

    `weights` is a file, a run's folder or a model on the hub. A model file gives an untrained
    module. It takes normalised NCHW images, and its `preprocessing` says how to make them.
    """
    with needing("torch"):
        from convoy.network import Network
        from convoy.torch_network import TorchNetwork
    with tempfile.TemporaryDirectory() as scratch:
        return TorchNetwork(Network.export(weights, options, Path(scratch))).eval()


@documented(keywords.export_table)
def to_onnx(
    weights: StrPath | None, path: StrPath, **options: Unpack[keywords.ExportOptions]
) -> Path:
    """Writes the model as ONNX. `weights` is as for `to_torch`.

    Its input, `images`, is normalised float32 NCHW with a free batch, and its output is `logits`.
    The classes and the preprocessing are in its metadata.
    """
    with needing("onnx"):
        from convoy.network import Network
        from convoy.onnx_network import is_onnx, write_onnx
    with publishing(path, is_onnx) as pending:
        network = Network.export(weights, options, pending.parent)
        write_onnx(network, pending)
        os.chmod(pending, network.mode)
    return Path(path).expanduser()
