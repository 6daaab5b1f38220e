#!/usr/bin/env python3
"""Runs `convoy bench step` and PyTorch in turns on the same cores, and prints their ratio.

Single timings on a shared machine swing widely, so the figure is the median of the pairs' ratios.
"""

import argparse
import contextlib
import json
import os
import socket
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
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        default=list(WORKLOADS),
        help="those of the table, or NAME:BATCH:SIZE",
    )
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", help="default: fp32 on the CPU, bf16 on a GPU")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--compile", action="store_true", help="also try torch.compile, and take the faster"
    )
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument(
        "--scaling", action="store_true", help="two ranks of one core against one, on both sides"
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
    model, *shape = model.split(":")
    if shape:
        batch, size = map(int, shape)
        workload = Workload(size, 3, 100, cpu_batch=batch, cpu_steps=3, gpu_batch=batch)
    else:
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


def start(command: list[str], **variables: str) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | variables, stdin=pipe, stdout=pipe, text=True)


def read_rate(process: subprocess.Popen[str]) -> float:
    assert process.stdout
    if not (line := process.stdout.readline()):
        sys.exit(f"{process.args!r} failed; scripts/install-pytorch installs the peer")
    return float(json.loads(line)["images_per_s"])


def run_convoy(
    args: argparse.Namespace, options: list[str], launcher: str = ""
) -> tuple[float, float]:
    """Images a second, and peak resident MiB."""
    with start([*launcher.split(), args.convoy, "bench", "step", "--json", *options]) as process:
        return read_rate(process), os.wait4(process.pid, 0)[2].ru_maxrss / 1024


class Peer(contextlib.ExitStack):
    """Stays up between its turns, so that it warms up and compiles only once."""

    def __init__(self, args: argparse.Namespace, options: list[str], ranks: int = 1) -> None:
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        world = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": str(ranks)}
        command = [args.python, str(Path(__file__).with_name("peer_step.py")), *options]
        self.ranks = [
            self.enter_context(
                start(command, GLIBC_TUNABLES=MALLOC_SETTINGS, RANK=str(rank), **world)
            )
            for rank in range(ranks)
        ]
        self.rate()

    def rate(self) -> float:
        for process in self.ranks:
            print(file=process.stdin, flush=True)
        return min(map(read_rate, self.ranks))

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.ranks[0].pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def compare(model: str, args: argparse.Namespace) -> str:
    options = step_options(model, args)
    with contextlib.ExitStack() as stack:
        variants = [options, [*options, "--compile"]] if args.compile else [options]
        peers = [stack.enter_context(Peer(args, variant)) for variant in variants]
        pairs = []
        for _ in range(args.pairs):
            (ours, memory), theirs = run_convoy(args, options), [peer.rate() for peer in peers]
            pairs.append((ours, max(theirs), ours / max(theirs)))
            print(f"{model}: {ours:.1f} beside", *map("{:.1f}".format, theirs), file=sys.stderr)
        their_memory = min(peer.peak_mib() for peer in peers)
    ratios = [pair[2] for pair in pairs]
    medians = " {:9.1f} {:9.1f} {:6.2f}x".format(*map(statistics.median, zip(*pairs, strict=True)))
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return f"{model:<20}{medians}  {spread}{memory:8.0f} and {their_memory:.0f}"


def compare_scaling(model: str, args: argparse.Namespace) -> str:
    options = [*step_options(model, args), "--threads=1"]
    mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none -np 2"
    turns = []
    with Peer(args, options) as alone, Peer(args, options, ranks=2) as together:
        for _ in range(args.pairs):
            one, two = run_convoy(args, options)[0], run_convoy(args, options, mpirun)[0]
            peer_one, peer_two = alone.rate(), together.rate()
            turns.append((one, two, two / one / 2, peer_one, peer_two, peer_two / peer_one / 2))
    side = "{:.1f} and {:.1f} images/s, {:.0%} of twice"
    medians = map(statistics.median, zip(*turns, strict=True))
    return f"{model} on one rank and two: Convoy {side}; DDP {side}".format(*medians)


def main() -> None:
    args = parse_arguments()
    os.environ.update(AVX2 if args.avx2 else {})
    if not args.scaling:
        print(f"{'images/s':<20}{'Convoy':>10}{'PyTorch':>10}{'ratio':>8}  range         peak MiB")
    for model in args.models:
        print((compare_scaling if args.scaling else compare)(model, args), flush=True)


if __name__ == "__main__":
    main()
