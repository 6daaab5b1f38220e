#!/usr/bin/env python3
"""Runs `convoy bench step` and PyTorch in turns on the same cores, and prints their ratio.

Single timings on a shared machine swing widely, so the figure is the median of the pairs' ratios.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# Without these, PyTorch spends a third of a CPU step faulting in memory that it has just freed.
MALLOC_SETTINGS = (
    "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"
)


class Workload(NamedTuple):
    image_size: int
    channels: int
    classes: int
    cpu_batch: int
    cpu_steps: int
    gpu_batch: int


WORKLOADS = {
    "simple-cnn": Workload(28, 1, 10, cpu_batch=128, cpu_steps=100, gpu_batch=128),
    "resnet20": Workload(32, 3, 10, cpu_batch=128, cpu_steps=10, gpu_batch=128),
    "resnet18-cifar": Workload(32, 3, 10, cpu_batch=128, cpu_steps=3, gpu_batch=128),
    "resnet18": Workload(224, 3, 1000, cpu_batch=32, cpu_steps=3, gpu_batch=256),
    "resnet50": Workload(224, 3, 1000, cpu_batch=16, cpu_steps=3, gpu_batch=256),
}
GPU_STEPS = 50


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=WORKLOADS, default=["simple-cnn", "resnet18-cifar"]
    )
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", help="default: fp32 on the CPU, bf16 on a GPU")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--compile", action="store_true", help="also try torch.compile, and take the faster"
    )
    parser.add_argument("--convoy", default=str(ROOT / "build/convoy"))
    installed = ROOT / ".tools/pytorch/bin/python"
    parser.add_argument(
        "--python",
        default=str(installed) if installed.exists() else sys.executable,
        help="a Python that has torch and torchvision; scripts/install-pytorch makes one",
    )
    return parser.parse_args()


def step_options(model: str, args: argparse.Namespace) -> list[str]:
    workload = WORKLOADS[model]
    on_cpu = args.device == "cpu"
    options = {
        "model": model,
        "batch-size": workload.cpu_batch if on_cpu else workload.gpu_batch,
        "image-size": workload.image_size,
        "channels": workload.channels,
        "classes": workload.classes,
        "steps": workload.cpu_steps if on_cpu else GPU_STEPS,
        "threads": args.threads,
        "device": args.device,
        "precision": args.precision or ("fp32" if on_cpu else "bf16"),
    }
    return [f"--{name}={value}" for name, value in options.items()]


def rate(command: list[str], **variables: str) -> float:
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        hint = "\nscripts/install-pytorch installs the peer" if "No module" in result.stderr else ""
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}{hint}")
    return float(json.loads(result.stdout.splitlines()[-1])["images_per_s"])


def compare(model: str, args: argparse.Namespace) -> str:
    options = step_options(model, args)
    peer = [args.python, str(Path(__file__).with_name("peer_step.py")), *options]
    variants = [peer, [*peer, "--compile"]] if args.compile else [peer]
    ours, theirs = [], []
    for pair in range(args.pairs):
        ours.append(rate([args.convoy, "bench", "step", "--json", *options]))
        theirs.append(max(rate(variant, GLIBC_TUNABLES=MALLOC_SETTINGS) for variant in variants))
        print(f"{model}, pair {pair + 1}: {ours[-1]:.1f} and {theirs[-1]:.1f}", file=sys.stderr)
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return (
        f"{model:<16}{statistics.median(ours):>10.1f}{statistics.median(theirs):>10.1f}"
        f"{statistics.median(ratios):>7.2f}x  {min(ratios):.2f} to {max(ratios):.2f}"
    )


def main() -> None:
    args = parse_arguments()
    rows = [compare(model, args) for model in args.models]
    print(f"{'images/s':<16}{'Convoy':>10}{'PyTorch':>10}{'ratio':>8}  range", *rows, sep="\n")


if __name__ == "__main__":
    main()
