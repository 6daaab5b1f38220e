"""Trains in PyTorch as a Convoy run's config.toml says, and prints each evaluation's accuracy.

Run it alone, or under torchrun for DDP. It knows plain shards, SGD and Adam, constant, linear and
cosine schedules, sizes that are square, flips, shifts, random erasing, label smoothing, mirrored
testing and bf16. It is tuned as peer_step.py is, and keeps the data on the device, where it is
resized once for each size.
"""

import argparse
import functools
import math
import os
import tomllib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import peer_models
import torch
from peer_tuning import keep_inductor_vectorised
from torch import distributed
from torch.nn import functional

Config = dict[str, Any]


def read_split(config: Config, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    shards = [h5py.File(path) for path in sorted(Path(config["data"]).glob(f"{split}-*.h5"))]
    images, labels = (np.concatenate([s[key][:] for s in shards]) for key in ("images", "labels"))
    return torch.from_numpy(images), torch.from_numpy(labels).long().to(config["device"])


def resized(images: torch.Tensor, size: int | None, config: Config) -> torch.Tensor:
    """Bytes in NHWC, on the device."""
    if size and images.shape[1:3] != (size, size):
        planes = images.permute(0, 3, 1, 2)
        planes = functional.interpolate(planes, size, mode="bilinear", antialias=True)
        images = planes.permute(0, 2, 3, 1).contiguous()
    return images.to(config["device"])


def shifted(images: torch.Tensor) -> torch.Tensor:
    count, height, width, _ = images.shape
    padded = functional.pad(images, (0, 0, 4, 4, 4, 4))
    windows = padded.unfold(1, height, 1).unfold(2, width, 1).permute(0, 1, 2, 4, 5, 3)
    top, left = torch.randint(9, (2, count))
    return windows[torch.arange(count), top, left]


def normalised(images: torch.Tensor, config: Config) -> torch.Tensor:
    """NCHW, with the channels last in memory."""
    mean, std = (255 * torch.tensor(config[key], device=images.device) for key in ("mean", "std"))
    return images.float().sub_(mean).div_(std).permute(0, 3, 1, 2)


def augmented(images: torch.Tensor, config: Config) -> torch.Tensor:
    shifts = config["augment"] == "crop-flip"
    images = shifted(images) if shifts else images
    mirrored = torch.rand(len(images)) < config.get("hflip", 0.5 if shifts else 0)
    images[mirrored] = images[mirrored].flip(2)
    images = normalised(images, config)
    if config["random-erasing"] > 0:
        from torchvision.transforms import v2

        erase = v2.RandomErasing(config["random-erasing"], inplace=True)
        for image in images:
            erase(image)
    return images


def make_optimizer(model: torch.nn.Module, config: Config) -> torch.optim.Optimizer:
    decay = config["weight-decay"]
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == filters], "weight_decay": own}
        for filters, own in [(True, decay), (False, 0 if config["no-decay-on-norm"] else decay)]
    ]
    if config["optimizer"] == "adam":
        return torch.optim.Adam(groups, config["lr"], fused=True)
    return torch.optim.SGD(
        groups, config["lr"], config["momentum"], nesterov=config["nesterov"], fused=True
    )


def rate_factor(step: int, steps_per_epoch: int, config: Config) -> float:
    warmup: int = round(config["warmup-epochs"] * steps_per_epoch)
    if step < warmup:
        return (step + 1) / warmup
    progress = (step - warmup) / max(config["epochs"] * steps_per_epoch - warmup, 1)
    curves: dict[str, float] = {
        "constant": 1,
        "linear": 1 - progress,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
    }
    return curves[config["schedule"]]


def size_at(step: int, steps: int, config: Config) -> int | None:
    size: int | None = config.get("image-size")
    for change in config["size-schedule"].split(","):
        fraction, _, own = change.partition(":")
        size = int(own) if own and step >= math.floor(float(fraction) * steps + 0.5) else size
    return size


def top1(model: torch.nn.Module, config: Config) -> float:
    images, labels = read_split(config, "val")
    answers = []
    with torch.inference_mode():
        for part in resized(images, config.get("image-size"), config).split(125):
            views = [part, part.flip(2)] if config["tta"] else [part]
            chances = [model.eval()(normalised(x, config)).float().softmax(1) for x in views]
            answers.append(torch.stack(chances).sum(0).argmax(1))
    return 100 * float((torch.cat(answers) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    config = tomllib.loads(args.config.read_text())
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device, batch = config["device"], config["global-batch"]
    stored, labels = read_split(config, "train")
    images_at = functools.lru_cache(1)(lambda size: resized(stored, size, config))
    torch.manual_seed(config["seed"] + rank)
    torch.backends.cudnn.benchmark = True
    height, width, channels = stored.shape[1:]
    bare = peer_models.build(config["model"], channels, height, width, int(labels.max()) + 1)
    model = bare = bare.to(device, memory_format=torch.channels_last)
    if ranks > 1:
        distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(bare)
    if args.compile:
        keep_inductor_vectorised()
        model = torch.compile(model, dynamic=False)
    # Without those instructions, PyTorch is much faster in fp32.
    gains = device != "cpu" or torch.cpu._is_avx512_bf16_supported()
    autocast = torch.autocast(device, torch.bfloat16, config["precision"] == "bf16" and gains)
    optimizer = make_optimizer(model, config)
    steps, epochs = len(labels) // batch, config["epochs"]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda s: rate_factor(s, steps, config))
    for epoch in range(epochs):
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(epoch))
        model.train()
        for step, samples in enumerate(order.split(batch)[:steps], epoch * steps):
            own = samples[rank::ranks]
            images = augmented(images_at(size_at(step, epochs * steps, config))[own], config)
            optimizer.zero_grad()
            with autocast:
                loss = functional.cross_entropy(
                    model(images), labels[own], label_smoothing=config["label-smoothing"]
                )
            loss.backward()
            optimizer.step()
            schedule.step()
        if rank == 0 and ((epoch + 1) % config["eval-every"] == 0 or epoch + 1 == epochs):
            with autocast:
                print(f"epoch {epoch + 1}: top-1 {top1(bare, config):.2f}%", flush=True)


if __name__ == "__main__":
    main()
