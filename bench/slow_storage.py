#!/usr/bin/env python3
"""Runs the loader over ten million samples from memory and from slow storage, in turns.

It packs them into FOLDER unless they are there, which takes 16 GB for two copies. Slow
storage adds 2 ms to each read. Cold storage also leaves nothing in the page cache, so that every
byte comes from the disk. `ulimit -l` must let it lock the shards in memory.
"""

import argparse
import json
import mmap
import os
import shutil
import statistics
import struct
import subprocess
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
SAMPLES, SHAPE = 10_000_000, (16, 16, 3)
SETTINGS = {"as stored": "", "cropped to 64 px": "--augment imagenet --image-size 64"}
COLD = {"LD_PRELOAD": str(BUILD / "bench/libslow_reads.so")}
SLOW = COLD | {"SLOW_READS_STAY_CACHED": "1"}
MAP_LOCKED = 0x2000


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
    shutil.copytree(folder / "shards", folder / "cold")
    os.sync()


def lock_in_memory(path: Path) -> mmap.mmap:
    """Pages that were merely read cost more at their next use, and Linux may reclaim them."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | MAP_LOCKED, mmap.PROT_READ)


def empty_page_cache(shards: Path) -> None:
    for path in shards.glob("*.h5"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def rate(shards: Path, options: str, variables: dict[str, str]) -> float:
    line = [f"{BUILD}/convoy", "bench", "loader", f"--data={shards}", "--json", *options.split()]
    return float(
        json.loads(subprocess.check_output(line, env=os.environ | variables))["images_per_s"]
    )


def take_turn(folder: Path, options: str) -> dict[str, float]:
    empty_page_cache(folder / "cold")
    return {
        "slow": rate(folder / "shards", options, SLOW),
        "memory": rate(folder / "shards", options, {}),
        "cold": rate(folder / "cold", options, COLD),
    }


def compare(folder: Path, options: str, rounds: int) -> str:
    turns = [take_turn(folder, options) for _ in range(rounds)]
    text = f"{statistics.median(turn['memory'] for turn in turns):,.0f} images/s from memory"
    for storage in ("slow", "cold"):
        ratios = sorted(turn[storage] / turn["memory"] for turn in turns)
        text += f", {storage} {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--shuffle", nargs="+", default=["global", "blocks"])
    args = parser.parse_args()
    shards = args.folder / "shards"
    if not shards.exists():
        pack(args.folder)
    _locks = [lock_in_memory(path) for path in shards.glob("*.h5")]
    rate(shards, "--seconds 30", {})  # a virtual machine is slow for a while after it gains pages
    for name, options in SETTINGS.items():
        for order in args.shuffle:
            line = f"{options} --shuffle {order} --batch-size 256 --seconds {args.seconds}"
            print(f"{name}, {order}: {compare(args.folder, line, args.rounds)}", flush=True)


if __name__ == "__main__":
    main()
