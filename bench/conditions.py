#!/usr/bin/env python3
"""Sets `convoy bench step` on quiet cores against what a real job meets, in turns.

One column is the same steps beside a busy process. The other is a whole `convoy train` of one epoch
by the wall clock, with its start, loader, evaluation, checkpoint and report.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BATCH = 128


def ask(convoy: str, *words: object) -> Any:
    line = [convoy, *map(str, words), "--json"]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


@contextlib.contextmanager
def busy_neighbour() -> Iterator[None]:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as process:
        try:
            yield
        finally:
            process.kill()


def epoch_rate(args: argparse.Namespace, model: str, samples: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = f"--model {model} --epochs 1 --batch-size {BATCH} --device cpu"
        began = time.monotonic()
        line = [args.convoy, "train", "--data", args.data, "--out", out, *options.split()]
        subprocess.run(line, check=True, capture_output=True)
        return samples // BATCH * BATCH / (time.monotonic() - began)


def measure(args: argparse.Namespace, model: str) -> str:
    data = ask(args.convoy, "inspect", args.data)
    shape = f"--image-size {data['heights'][0]} --channels {data['channels']}"
    options = f"--model {model} --batch-size {BATCH} --classes {len(data['classes'])} {shape}"

    def step_rate(steps: int) -> float:
        line = ["bench", "step", "--device", "cpu", "--steps", steps, *options.split()]
        return float(ask(args.convoy, *line)["images_per_s"])

    steps = max(round(args.seconds * step_rate(3) / BATCH), 3)
    turns = []
    for _ in range(args.turns):
        with busy_neighbour():
            shared = step_rate(steps)
        quiet = step_rate(steps)
        turns.append(
            (quiet, shared / quiet, epoch_rate(args, model, data["splits"]["train"]) / quiet)
        )
    rates, *shares = zip(*turns, strict=True)
    cells = (f"{statistics.median(own):6.0%} ({min(own):.0%} to {max(own):.0%})" for own in shares)
    return f"{model:<16}{statistics.median(rates):10.0f}{''.join(f'{cell:>24}' for cell in cells)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="shards whose images have one square size")
    parser.add_argument("--models", nargs="+", default=["simple-cnn", "resnet20"])
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of steps on quiet cores")
    parser.add_argument("--convoy", default=str(ROOT / "build/convoy"))
    args = parser.parse_args()
    print(f"{'':<16}{'images/s':>10}{'beside a busy process':>24}{'a whole epoch':>24}")
    for model in args.models:
        print(measure(args, model), flush=True)


if __name__ == "__main__":
    main()
