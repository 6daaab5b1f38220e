#!/usr/bin/env python3
"""Runs the loader over ten million samples from memory and from slow storage, in turns.

It packs them into FOLDER unless they are there, which takes 8 GB and twice that meanwhile. Slow
storage adds 2 ms to each read, and leaves nothing in the page cache.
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


def rate(shards: Path, options: str, is_slow: bool) -> float:
    (empty_page_cache if is_slow else fill_page_cache)(shards)
    slow = {"LD_PRELOAD": str(BUILD / "bench/libslow_reads.so")} if is_slow else {}
    line = [str(BUILD / "convoy"), "bench", "loader", f"--data={shards}", "--json", *options.split()]
    output = subprocess.run(line, check=True, stdout=subprocess.PIPE, env=os.environ | slow).stdout
    return float(json.loads(output)["images_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    shards = args.folder / "shards"
    if not shards.exists():
        pack(args.folder)
    for name, options in SETTINGS.items():
        rates: dict[tuple[str, bool], list[float]] = {}
        for _ in range(args.rounds):
            for is_slow in (False, True):
                for order in ("global", "blocks"):
                    line = f"{options} --shuffle {order} --batch-size 256 --seconds {args.seconds}"
                    rates.setdefault((order, is_slow), []).append(rate(shards, line, is_slow))
        for order in ("global", "blocks"):
            warm, slow = rates[order, False], rates[order, True]
            ratios = [ours / theirs for ours, theirs in zip(slow, warm, strict=True)]
            print(
                f"{name}, {order}: {statistics.median(warm):,.0f} images/s from memory, "
                f"{statistics.median(slow):,.0f} slow, which is {statistics.median(ratios):.2f} "
                f"({min(ratios):.2f} to {max(ratios):.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main()
