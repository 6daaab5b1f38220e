"""Fine-tunes in timm as a Convoy run's config.toml says, and prints the accuracy after each epoch.

It knows `--init timm/NAME --augment imagenet` with AdamW, and reads the folders train and val that
the run's shards were packed from.
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any

import timm  # type: ignore[import-not-found]
import torch
from peer_train import rate_factor
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def loader_for(folder: Path, config: dict[str, Any], training: bool) -> DataLoader[Any]:
    size, how = config["image-size"], transforms.InterpolationMode(config["interpolation"])
    cut = [transforms.Resize(config["eval-resize"], how), transforms.CenterCrop(size)]
    if training:
        cut = [
            transforms.RandomResizedCrop(size, interpolation=how),
            transforms.RandomHorizontalFlip(),
        ]
    normalise = [transforms.ToTensor(), transforms.Normalize(config["mean"], config["std"])]
    images = datasets.ImageFolder(folder, transforms.Compose(cut + normalise))
    return DataLoader(images, config["global-batch"], shuffle=training, drop_last=training)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("images", type=Path)
    arguments = parser.parse_args()
    config = tomllib.loads(arguments.config.read_text())
    torch.manual_seed(config["seed"])
    train, val = (loader_for(arguments.images / s, config, s == "train") for s in ("train", "val"))
    model = timm.create_model(f"hf-hub:{config['init']}", pretrained=True)
    model.reset_classifier(len(train.dataset.classes))  # which is drawn as Convoy draws its own
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(
        model.parameters(), config["lr"], weight_decay=config["weight-decay"]
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_factor(step, len(train), config)
    )
    for epoch in range(config["epochs"]):
        for images, labels in train:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model.train()(images), labels).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            right = torch.cat([model.eval()(x).argmax(1) == labels for x, labels in val])
        print(f"epoch {epoch + 1}: {right.float().mean():.2%}", flush=True)


if __name__ == "__main__":
    main()
