#!/usr/bin/env python3
"""Trains on CIFAR-10 with the global shuffle and with blocks, and compares the accuracy.

The source is a folder of images, and so sorted by class. It fails if blocks' mean top-1 is more
than half a point lower.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CONVOY = str(Path(__file__).resolve().parent.parent / "build/convoy")
RECIPE = (
    "--model resnet20 --global-batch 128 --lr 0.1 --nesterov --weight-decay 5e-4 --schedule cosine "
    "--warmup-epochs 1 --augment crop-flip --precision bf16"
)


def top1(shards: Path, out: Path, options: str) -> float:
    line = [CONVOY, "train", f"--data={shards}", f"--out={out}", *f"{RECIPE} {options}".split()]
    subprocess.run(line, check=True, capture_output=True)
    records = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    return float([record for record in records if record["event"] == "eval"][-1]["top1"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()
    scores: dict[str, list[float]] = {"global": [], "blocks": []}
    with tempfile.TemporaryDirectory() as folder:
        shards = Path(folder, "shards")
        subprocess.run([CONVOY, "pack", args.source, str(shards), "--shuffle"], check=True)
        for seed in range(args.seeds):
            for order, own in scores.items():
                options = f"--epochs {args.epochs} --seed {seed} --shuffle {order}"
                own.append(top1(shards, Path(folder, f"{order}-{seed}"), options))
                print(f"seed {seed}, --shuffle {order}: {own[-1]:.2f}%", flush=True)
    whole, blocks = (statistics.mean(own) for own in scores.values())
    print(f"mean top-1: {whole:.2f}% global, {blocks:.2f}% blocks")
    sys.exit(whole - blocks > 0.5)


if __name__ == "__main__":
    main()
