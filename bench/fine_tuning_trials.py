#!/usr/bin/env python3
"""Fine-tunes each network on each dataset with each candidate, and prints the last top-1 of all.

recipes/fine-tune.toml is among those with the best mean. Options that it does not know go to
`convoy train`.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

CONVOY = str(Path(__file__).resolve().parent.parent / "build/convoy")
COMMON = "--epochs 10 --eval-every 10 --global-batch 32 --schedule cosine --augment imagenet --tta"
GENTLE = "--crop-scale 0.5,1 --warmup-epochs 1 --label-smoothing 0.1"
ADAMW = f"{GENTLE} --optimizer adamw"
CANDIDATES = {
    "AdamW at 0.001, with ImageNet's crops": "--optimizer adamw --lr 0.001",
    "AdamW at 0.001": f"{ADAMW} --lr 0.001",
    "AdamW at 0.001, with TrivialAugment": f"{ADAMW} --lr 0.001 --trivial-augment",
    "AdamW at 0.0003, the classifier at 0.003": f"{ADAMW} --lr 0.0003 --head-lr 0.003",
    "AdamW at 0.001, the classifier at 0.01": f"{ADAMW} --lr 0.001 --head-lr 0.01",
    "AdamW at 0.003, with a layer decay of 0.8": f"{ADAMW} --lr 0.003 --layer-decay 0.8",
    "the same, with TrivialAugment": f"{ADAMW} --lr 0.003 --layer-decay 0.8 --trivial-augment",
    "AdamW at 0.005, a layer decay of 0.65, and TrivialAugment": (
        f"{ADAMW} --lr 0.005 --layer-decay 0.65 --trivial-augment"
    ),
    "SGD at 0.03": f"{GENTLE} --lr 0.03 --nesterov",
    "the classifier alone, AdamW at 0.01": f"{ADAMW} --lr 0.01 --freeze backbone",
}


def top1(data: str, weights: str, options: list[str]) -> float:
    with tempfile.TemporaryDirectory() as out:
        line = [CONVOY, "train", "--data", data, "--init", weights, "--out", out, *options]
        subprocess.run(line, check=True, capture_output=True)
        found = subprocess.run([CONVOY, "inspect", out, "--json"], check=True, capture_output=True)
    return float(json.loads(found.stdout)["last_top1"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument(
        "--networks", nargs="+", default=["timm/resnet18.a1_in1k", "timm/efficientnet_b0.ra_in1k"]
    )
    args, more = parser.parse_known_args()
    trials = list(itertools.product(args.networks, args.datasets))
    print("| |", *(f"{network}, {Path(data).name} |" for network, data in trials), "Mean |")
    print("|---" * (len(trials) + 2) + "|")
    for name, candidate in CANDIDATES.items():
        options = [*f"{COMMON} {candidate}".split(), *more]
        scores = [top1(data, network, options) for network, data in trials]
        cells = (f"{score:.1f} |" for score in [*scores, statistics.mean(scores)])
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
