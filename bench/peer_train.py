"""Trains in PyTorch as a Convoy run's config.toml says, and prints the accuracy after each epoch.

Run it alone, or under torchrun for DDP. It knows plain shards, SGD and Adam, constant, linear and
cosine schedules, crop-flip and random erasing.
"""

import argparse
import math
import os
import tomllib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import peer_models
import torch
from torch import distributed
from torchvision.transforms import v2

Config = dict[str, Any]


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    shards = [h5py.File(path) for path in sorted(folder.glob(f"{split}-*.h5"))]
    images, labels = (np.concatenate([s[key][:] for s in shards]) for key in ("images", "labels"))
    return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels).long()


def prepare(images: torch.Tensor, config: Config, training: bool) -> torch.Tensor:
    if training and config["augment"] == "crop-flip":
        augment = v2.Compose([v2.RandomCrop(images.shape[2:], 4), v2.RandomHorizontalFlip()])
        images = torch.stack([augment(image) for image in images])
    images = v2.functional.normalize(images / 255, config["mean"], config["std"])
    if training and config["random-erasing"] > 0:
        images = torch.stack([v2.RandomErasing(config["random-erasing"])(x) for x in images])
    return images.contiguous(memory_format=torch.channels_last)


def make_optimizer(model: torch.nn.Module, config: Config) -> torch.optim.Optimizer:
    common = {"lr": config["lr"], "weight_decay": config["weight-decay"], "fused": True}
    if config["optimizer"] == "adam":
        return torch.optim.Adam(model.parameters(), **common)
    return torch.optim.SGD(
        model.parameters(), momentum=config["momentum"], nesterov=config["nesterov"], **common
    )


def rate_factor(step: int, steps_per_epoch: int, config: Config) -> float:
    warmup: int = round(config["warmup-epochs"] * steps_per_epoch)
    if step < warmup:
        return (step + 1) / warmup
    progress = (step - warmup) / (config["epochs"] * steps_per_epoch - warmup)
    curves: dict[str, float] = {
        "constant": 1,
        "linear": 1 - progress,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
    }
    return curves[config["schedule"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    config = tomllib.loads(parser.parse_args().config.read_text())
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = config["device"]
    images, labels = read_split(Path(config["data"]), "train")
    val_images, val_labels = read_split(Path(config["data"]), "val")
    torch.manual_seed(config["seed"] + rank)
    channels, height, width = images.shape[1:]
    bare = peer_models.build(config["model"], channels, height, width, int(labels.max()) + 1)
    model = bare = bare.to(device, memory_format=torch.channels_last)
    if ranks > 1:
        distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(bare)
    optimizer = make_optimizer(model, config)
    steps = len(labels) // config["global-batch"]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda s: rate_factor(s, steps, config))
    for epoch in range(config["epochs"]):
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(epoch))
        model.train()
        for batch in order.split(config["global-batch"])[:steps]:
            own = batch[rank::ranks]
            optimizer.zero_grad()
            logits = model(prepare(images[own], config, True).to(device))
            torch.nn.functional.cross_entropy(logits, labels[own].to(device)).backward()
            optimizer.step()
            schedule.step()
        if rank == 0:
            with torch.no_grad():
                parts = (prepare(x, config, False).to(device) for x in val_images.split(100))
                top = torch.cat([bare.eval()(x).argmax(1).cpu() for x in parts])
            print(f"epoch {epoch + 1}: {(top == val_labels).float().mean():.2%}", flush=True)


if __name__ == "__main__":
    main()
