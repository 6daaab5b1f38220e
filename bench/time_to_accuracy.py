#!/usr/bin/env python3
"""Times a recipe to a top-1 on the CPU, from process start to exit, in turns with two rivals.

The rivals are the same recipe without its size schedule, and the same recipe in tuned PyTorch. Each
turn has its own seed. It fails if the recipe itself misses the goal. Options that it does not know
go to `convoy train`, and through the run's config.toml to PyTorch.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from compare import MALLOC_SETTINGS, add_programs

ROOT = Path(__file__).resolve().parent.parent
OURS = "Convoy"


class Outcome(NamedTuple):
    seconds: float
    top1: float
    other_seconds: float | None = None  # that were neither steps nor evaluations


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", help="shards of square images, stored as pixels")
    parser.add_argument("--recipe", default=str(ROOT / "recipes/cifar10-fast.toml"))
    parser.add_argument("--goal", type=float, default=85)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument(
        "--fixed-epochs",
        type=int,
        help="without the size schedule: the fewest that reach the goal (default: the recipe's)",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=["eager", "compiled"],
        default=["eager", "compiled"],
        help="the compiled one starts from a warm cache",
    )
    add_programs(parser)
    return parser.parse_known_args()


def timed(line: list[str], **variables: str) -> Outcome:
    began = time.monotonic()
    result = subprocess.run(line, capture_output=True, text=True, env=os.environ | variables)
    seconds = time.monotonic() - began
    if result.returncode != 0:
        sys.exit(result.stderr)
    return Outcome(seconds, float(re.findall(r"top-1 ([\d.]+)%", result.stdout)[-1]))


def in_convoy(args: argparse.Namespace, out: Path, options: list[str]) -> Outcome:
    line = [args.convoy, "train", "--config", args.recipe, "--data", args.data, "--out", str(out)]
    outcome = timed([*line, "--device", "cpu", "--stop-at", f"top1={args.goal}", *options])
    job = json.loads((out / "jobs.jsonl").read_text().splitlines()[-1])
    records = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    steps = sum(job["global_batch"] / r["images_per_s"] for r in records if r["event"] == "step")
    return outcome._replace(other_seconds=outcome.seconds - steps - job["evaluation_seconds"])


def in_pytorch(args: argparse.Namespace, config: Path, way: str) -> Outcome:
    line = [args.python, str(ROOT / "bench/peer_train.py"), str(config)]
    return timed(line + ["--compile"] * (way == "compiled"), GLIBC_TUNABLES=MALLOC_SETTINGS)


def take_turn(args: argparse.Namespace, options: list[str], seed: int) -> dict[str, Outcome]:
    options = [*options, f"--seed={seed}"]
    fixed = [*options, "--size-schedule=none"]
    fixed += [f"--epochs={args.fixed_epochs}"] if args.fixed_epochs else []
    with tempfile.TemporaryDirectory() as folder:
        turn = {
            OURS: in_convoy(args, Path(folder, "ours"), options),
            "Convoy at one size": in_convoy(args, Path(folder, "fixed"), fixed),
        }
        config = Path(folder, "ours/config.toml")
        for way in args.peers:
            if way == "compiled" and seed == 0:
                in_pytorch(args, config, way)  # to fill its cache
            turn[f"PyTorch, {way}"] = in_pytorch(args, config, way)
    return turn


def spread(values: list[float], digits: int) -> str:
    ends = f" ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{ends}"


def main() -> None:
    args, options = parse_arguments()
    turns = []
    for seed in range(args.turns):
        turns.append(take_turn(args, options, seed))
        print(turns[-1], file=sys.stderr, flush=True)
    print("| | Seconds | Top-1 | Convoy's time, of this | Seconds outside steps and evaluations |")
    print("|---|---|---|---|---|")
    shares = {}
    for side in turns[0]:
        own = [turn[side] for turn in turns]
        shares[side] = spread([turn[OURS].seconds / turn[side].seconds for turn in turns], 2)
        others = [x.other_seconds for x in own if x.other_seconds is not None]
        cells = [
            spread([x.seconds for x in own], 1),
            ", ".join(f"{x.top1:.1f}%" for x in own),
            "" if side == OURS else shares[side],
            spread(others, 2) if others else "",
        ]
        print(f"| {side} | {' | '.join(cells)} |")
    if any(turn[OURS].top1 < args.goal for turn in turns):
        sys.exit(f"error: the recipe did not reach {args.goal:g}%")
    ours = statistics.median(turn[OURS].seconds for turn in turns)
    rivals = "; ".join(f"{share} of {side}" for side, share in shares.items() if side != OURS)
    print(f"\nTo {args.goal:g}% in {ours:.1f} s: {rivals}")


if __name__ == "__main__":
    main()
