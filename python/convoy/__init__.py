"""Convoy trains CNNs on Slurm clusters. This package starts the program, and reads its events.

    convoy.capture(model, (3, 224, 224), "start.safetensors")
    run = convoy.train(data="photos", init="start.safetensors", out="runs/first", launcher=["srun"])
    model.load_state_dict(safetensors.torch.load_file(run.weights))

Importing it loads neither PyTorch nor any other library.
"""

from convoy.commands import evaluate, predict, train
from convoy.errors import CaptureError, Error, InputError, Stopped
from convoy.keywords import VERSION as __version__
from convoy.models import capture, to_onnx, to_torch
from convoy.packing import pack
from convoy.run import Run

__all__ = [
    "CaptureError",
    "Error",
    "InputError",
    "Run",
    "Stopped",
    "__version__",
    "capture",
    "evaluate",
    "pack",
    "predict",
    "to_onnx",
    "to_torch",
    "train",
]
