#!/usr/bin/env python3
"""Runs `convoy bench step` and PyTorch in turns on the same cores, and prints their ratios.

On the CPU each side runs in fp32 and in bf16, and there are two ratios: fp32 to fp32, and best to
best. Single timings on a shared machine swing widely, so each is the median of the pairs' ratios.
"""

import argparse
import contextlib
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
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
    "mobilenetv3_large_100": Workload(224, 3, 1000, cpu_batch=32, cpu_steps=3, gpu_batch=256),
    "efficientnet_b0": Workload(224, 3, 1000, cpu_batch=32, cpu_steps=3, gpu_batch=256),
    "regnety_008": Workload(224, 3, 1000, cpu_batch=32, cpu_steps=3, gpu_batch=256),
    "densenet121": Workload(224, 3, 1000, cpu_batch=16, cpu_steps=3, gpu_batch=256),
    "convnext_tiny": Workload(224, 3, 1000, cpu_batch=16, cpu_steps=3, gpu_batch=256),
}
GPU_STEPS = 50
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def add_programs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--convoy", default=str(ROOT / "build/convoy"))
    installed = ROOT / ".tools/pytorch/bin/python"
    parser.add_argument(
        "--python",
        default=str(installed) if installed.exists() else sys.executable,
        help="a Python that has torch and torchvision; scripts/install-pytorch makes one",
    )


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
    parser.add_argument("--precision", help="default: fp32 and bf16 on the CPU, bf16 on a GPU")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--compile", action="store_true", help="also try torch.compile, and take the faster"
    )
    parser.add_argument("--capture", action="store_true", help="capture the models from timm")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument(
        "--scaling", action="store_true", help="two ranks of one core against one, on both sides"
    )
    add_programs(parser)
    return parser.parse_args()


def precisions(args: argparse.Namespace) -> list[str]:
    usual = ["fp32", "bf16"] if args.device == "cpu" else ["bf16"]
    return [args.precision] if args.precision else usual


def step_options(model: str, precision: str, args: argparse.Namespace) -> list[str]:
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
        "precision": precision,
    }
    return [f"--{name}={value}" for name, value in options.items()]


def captured(args: argparse.Namespace, options: list[str], folder: Path) -> str:
    """The option that gives Convoy the peer's own module."""
    given = dict(option.removeprefix("--").split("=") for option in options)
    weights, model = folder / "start.safetensors", folder / "captured.toml"
    facts = [given[key] for key in ("model", "image-size", "classes")]
    subprocess.run(
        [args.python, "-B", ROOT / "bench/capture_model.py", *facts, weights], check=True
    )
    model.write_bytes(subprocess.check_output([args.convoy, "model", weights]))
    return f"--model={model}"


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
    """Stays up between its turns, so that it warms up and compiles only once.

    Its first rate() waits for that, and is to be thrown away.
    """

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

    def rate(self) -> float:
        for process in self.ranks:
            print(file=process.stdin, flush=True)
        return min(map(read_rate, self.ranks))

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.ranks[0].pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def columns(args: argparse.Namespace) -> list[str]:
    """After the model's name. Speeds are in images a second, and memory is in MiB at its peak."""
    names = precisions(args)
    speeds = [f"{side}, {name}" for side in ("Convoy", "PyTorch") for name in names]
    ratios = [f"{names[0]} to {names[0]}", "Best to best"][: len(names)]
    return [*speeds, *ratios, *(f"MiB, {name}" for name in names)]


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def compare(model: str, args: argparse.Namespace) -> str:
    options = [step_options(model, precision, args) for precision in precisions(args)]
    modes: list[list[str]] = [[], ["--compile"]] if args.compile else [[]]
    ours: list[list[float]] = []  # by pair and precision
    theirs: list[list[float]] = []
    memory = [0.0] * len(options)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        own_model = [captured(args, options[0], folder)] if args.capture else []
        peers = [[stack.enter_context(Peer(args, own + mode)) for mode in modes] for own in options]
        for peer in itertools.chain(*peers):
            peer.rate()
        for _ in range(args.pairs):
            ours.append([])
            theirs.append([])
            for index, own in enumerate(options):
                rate, memory[index] = run_convoy(args, own + own_model)
                rates = [peer.rate() for peer in peers[index]]
                ours[-1].append(rate)
                theirs[-1].append(max(rates))
                beside = " and ".join(map("{:.1f}".format, rates))
                print(f"{model} {own[-1]}: {rate:.1f} beside {beside}", file=sys.stderr)
        their_memory = [min(peer.peak_mib() for peer in own) for own in peers]
    pairs = list(zip(ours, theirs, strict=True))
    ratios = [[a[0] / b[0] for a, b in pairs], [max(a) / max(b) for a, b in pairs]]
    cells = [
        *(
            f"{statistics.median(rates):,.1f}"
            for rates in zip(*(a + b for a, b in pairs), strict=True)
        ),
        *map(spread, ratios[: len(options)]),
        *(f"{a:,.0f} of {b:,.0f}" for a, b in zip(memory, their_memory, strict=True)),
    ]
    return table_row(model, cells)


def table_row(name: str, cells: list[str]) -> str:
    return "| " + " | ".join([name, *cells]) + " |"


def compare_scaling(model: str, args: argparse.Namespace) -> str:
    options = [*step_options(model, precisions(args)[0], args), "--threads=1"]
    mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none -np 2"
    turns = []
    with Peer(args, options) as alone, Peer(args, options, ranks=2) as together:
        alone.rate()
        together.rate()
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
        print(table_row("images/s", columns(args)))
    for model in args.models:
        print((compare_scaling if args.scaling else compare)(model, args), flush=True)


if __name__ == "__main__":
    main()
