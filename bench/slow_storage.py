#!/usr/bin/env python3
"""Runs the loader over ten million samples from memory and from slow storage, in turns.

It packs them into FOLDER unless they are there, which takes 8 GB and twice that meanwhile. Slow
storage adds 2 ms to each read. Cold storage also leaves nothing in the page cache, so that every
byte comes from the disk.
"""

import argparse
import json
import os
import statistics
import struct
import subprocess
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
SAMPLES, SHAPE = 10_000_000, (16, 16, 3)
SETTINGS = {"as stored": "", "cropped to 64 px": "--augment imagenet --image-size 64"}
DELAY = {"LD_PRELOAD": str(BUILD / "bench/libslow_reads.so")}
STORAGE = {"memory": {}, "slow": DELAY | {"SLOW_READS_STAY_CACHED": "1"}, "cold": DELAY}


def pack(folder: Path) -> None:
    source = folder / "source"
    source.mkdir(parents=True, exist_ok=True)
    images, labels = source / "train-images-idx4-ubyte", source / "train-labels-idx1-ubyte"
    with images.open("wb") as file:
        file.write(struct.pack(">5I", 0x804, SAMPLES, *SHAPE))
        for _ in range(SAMPLES // 10_000):
            file.write(os.urandom(10_000 * SHAPE[0] * SHAPE[1] * SHAPE[2]))
    by_class = b"".join(bytes([label]) * (SAMPLES // 100) for label in range(100))
    labels.write_bytes(struct.pack(">2I", 0x801, SAMPLES) + by_class)
    subprocess.run([BUILD / "convoy", "pack", source, folder / "shards", "--shuffle"], check=True)
    images.unlink()
    labels.unlink()


def fill_page_cache(shards: Path) -> None:
    for path in shards.glob("*.h5"):
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def empty_page_cache(shards: Path) -> None:
    for path in shards.glob("*.h5"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def rate(shards: Path, options: str, storage: str) -> float:
    (empty_page_cache if storage == "cold" else fill_page_cache)(shards)
    line = [f"{BUILD}/convoy", "bench", "loader", f"--data={shards}", "--json", *options.split()]
    output = subprocess.check_output(line, env=os.environ | STORAGE[storage])
    return float(json.loads(output)["images_per_s"])


def compare(shards: Path, options: str, rounds: int) -> str:
    turns = [{own: rate(shards, options, own) for own in STORAGE} for _ in range(rounds)]
    text = f"{statistics.median(turn['memory'] for turn in turns):,.0f} images/s from memory"
    for storage in ("slow", "cold"):
        ratios = sorted(turn[storage] / turn["memory"] for turn in turns)
        text += f", {storage} {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15)
    args = parser.parse_args()
    shards = args.folder / "shards"
    if not shards.exists():
        pack(args.folder)
    for name, options in SETTINGS.items():
        for order in ("global", "blocks"):
            line = f"{options} --shuffle {order} --batch-size 256 --seconds {args.seconds}"
            print(f"{name}, {order}: {compare(shards, line, args.rounds)}", flush=True)


if __name__ == "__main__":
    main()
