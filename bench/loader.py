#!/usr/bin/env python3
"""Runs `convoy bench loader` and torchvision's fastest pipeline in turns, on a folder of JPEGs.

Run it with a Python that has torchvision. The folder needs a subfolder for each class.
"""

import argparse
import io
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from torchvision.transforms import v2

BUILD = Path(__file__).resolve().parent.parent / "build"
STORES = {
    "original": "",
    "256 px JPEG": "--short-side 256 --store jpeg",
    "256 px raw": "--short-side 256 --store raw",
}
EVERY_PART = "--vflip 0.5 --rotate90 --rotate 15 --color-jitter 0.4 --rand-augment 2,9"

Decode = Callable[[torch.Tensor], Any]
DECODERS: list[Decode] = [
    lambda file: decode_jpeg(file, ImageReadMode.RGB),
    lambda file: Image.open(io.BytesIO(file.numpy())).convert("RGB"),
]


def quarter_turns(image: Any) -> Any:
    turns = random.randrange(4)
    return image.rot90(turns, (1, 2)) if torch.is_tensor(image) else image.rotate(90 * turns)


def peer_rate(files: list[torch.Tensor], seconds: float, decode: Decode, every_part: bool) -> float:
    """From bytes that are in memory already, and with no batching to pay for."""
    parts = [v2.RandomResizedCrop(224, antialias=True), v2.RandomHorizontalFlip()]
    if every_part:
        parts += [v2.RandomVerticalFlip(), quarter_turns, v2.RandomRotation(15)]
        parts += [v2.ColorJitter(0.4, 0.4, 0.4), v2.RandAugment(2, 9)]
    transform = v2.Compose(parts)
    count, start = 0, time.monotonic()
    while time.monotonic() - start < seconds:
        for file in files:
            transform(decode(file))
        count += len(files)
    return count / (time.monotonic() - start)


def our_rate(
    shards: Path, cores: list[int], seconds: float, parts: str, slow: bool = False
) -> float:
    env = dict(os.environ)
    if slow:
        env["LD_PRELOAD"] = str(BUILD / "bench/libslow_reads.so")
    command = ["taskset", "-c", ",".join(map(str, cores)), str(BUILD / "convoy"), "bench", "loader"]
    command += (
        f"--augment imagenet {parts} --workers {len(cores)} --seconds {seconds} --json".split()
    )
    output = subprocess.check_output([*command, "--data", str(shards)], env=env)
    return float(json.loads(output)["images_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--every-part", action="store_true", help=f"add {EVERY_PART}")
    args = parser.parse_args()
    parts = EVERY_PART if args.every_part else ""
    cores = sorted(os.sched_getaffinity(0))[:2]
    torch.set_num_threads(1)
    paths = [path for path in args.folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg")]
    files = [read_file(str(path)) for path in paths]

    print(f"{'stored as':<13} KiB each  images/s    peer  ratio  two cores  cold, 2 ms a read")
    for name, options in STORES.items():
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            shards = Path(folder)
            pack = [BUILD / "convoy", "pack", args.folder, shards, *options.split()]
            subprocess.run(pack, check=True, capture_output=True)
            turns = []
            for _ in range(args.turns):
                peer = max(peer_rate(files, args.seconds, own, args.every_part) for own in DECODERS)
                one = our_rate(shards, cores[:1], args.seconds, parts)
                slow = our_rate(shards, cores[:1], args.seconds, parts, slow=True)
                two = our_rate(shards, cores, args.seconds, parts)
                turns.append([one, peer, one / peer, two / one, slow / one])
            size = sum(path.stat().st_size for path in shards.iterdir()) / len(files) / 1024
        medians = map(statistics.median, zip(*turns, strict=True))
        print(
            "{:<13} {:8.0f} {:9.0f} {:7.0f} {:5.1f}x {:9.2f}x {:10.2f}x".format(
                name, size, *medians
            )
        )


if __name__ == "__main__":
    main()
