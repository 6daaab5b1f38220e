#!/usr/bin/env python3
"""Shows that the cuda-host tests bite: plants one fault at a time, and names the tests that fail.

It edits the checkout, builds in build/ and restores each file. It is too slow for CI.
Arguments choose the faults whose names contain them.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENGINE = "src/compiler/runtime/engine.cpp"
NORM = "kernels/cuda/norm_reduce.cu"
UPDATE = "kernels/cuda/update.cu"
LAUNCH_UPDATE = "launch(update<T>, group_grid(args.count), stream, args"
TABLE = "Operations.MatchTheReference/cuda_bf16"

# For each: the ctest tests to try, and (file, text, replacement) edits.
FAULTS = {
    "a wrong index": (
        TABLE,
        [("kernels/cuda/pool.cu", "(y - top) * window.width", "(y - rows.begin) * window.width")],
    ),
    "a missing barrier": (
        TABLE,
        [("kernels/cuda/channel_sums.cuh", "total;\n    }\n    __syncthreads();", "total;\n    }")],
    ),
    "a missing wait for the upload": (
        "cuda-host.training",
        [(ENGINE, "backend_.await(staged_, Lane::compute);", "")],
    ),
    "a missing wait for the staging buffer": (
        "cuda-host.training",
        [(ENGINE, "backend_.await(unstaged_, Lane::transfer);", "")],
    ),
    "a missing wait for the all-reduce": (
        "cuda-host.training",
        [("src/compiler/runtime/executor.cpp", "backend_.await(", "if (!stalls) backend_.await(")],
    ),
    "a swapped stride": (
        TABLE,
        [
            (
                "src/compiler/backend/cuda/cudnn_graph.cpp",
                "strides = {channels * shape.w * shape.h, 1, channels * shape.w,",
                "strides = {channels * shape.w * shape.h, 1, channels, shape.h *",
            )
        ],
    ),
    "statistics without their pivot": (
        "Operations.MatchTheReference/cuda_",
        [
            (NORM, "(args.x, channel)) {}", "(args.x, channel)) { pivot = {}; }"),
            (NORM, "static_cast<float>(static_cast<const T*>(args.x)[c]), totals", "0, totals"),
        ],
    ),
    "fused statistics that stay raw far from zero": (
        "Operations.MatchTheReference/cuda_|EngineChoice.FusesStatistics",
        [(NORM, "if (!far) {", "if (!far || channels > 0) {")],
    ),
    "a learning rate passed by value": (
        "Training.FollowsTheReference.*/cuda_fp32",
        [
            (ENGINE, "Engine::Engine(", "double host_lr = 0;\nEngine::Engine("),
            (ENGINE, "run(training_, slot);", "host_lr = lr; run(training_, slot);"),
            (UPDATE, 'kernels.h"\n', 'kernels.h"\nnamespace convoy { extern double host_lr; }\n'),
            (UPDATE, " update(UpdateArgs args) {", " update(UpdateArgs args, double lr) {"),
            (UPDATE, "  const UpdateCoefficients k", "args.lr = &lr; const UpdateCoefficients k"),
            (UPDATE, LAUNCH_UPDATE, f"{LAUNCH_UPDATE}, host_lr"),
        ],
    ),
}


def build():
    targets = ["--target", "cuda_host_tests", "convoy-on-stand-ins"]
    result = subprocess.run(["cmake", "--build", ROOT / "build", *targets], capture_output=True)
    if result.returncode != 0:
        sys.exit(f"the build failed:\n{result.stdout.decode()}")


def failing_tests(pattern):
    command = ["ctest", "--test-dir", ROOT / "build", "-L", "cuda-host", "-R", pattern]
    result = subprocess.run([*command, "--output-on-failure"], capture_output=True, text=True)
    in_pytest = re.findall(r"^FAILED \S+::(\w+)", result.stdout, re.MULTILINE)
    return sorted(set(in_pytest or re.findall(r"^\s+\d+ - (\S+)", result.stdout, re.MULTILINE)))


def try_fault(pattern, edits):
    originals = {name: (ROOT / name).read_text() for name, _, _ in edits}
    try:
        for name, text, replacement in edits:
            source = (ROOT / name).read_text()
            if source.count(text) != 1:
                sys.exit(f"{name} no longer has {text!r} once; update this fault")
            (ROOT / name).write_text(source.replace(text, replacement))
        build()
        return failing_tests(pattern)
    finally:
        for name, source in originals.items():
            (ROOT / name).write_text(source)


def main():
    unnoticed = 0
    for fault, (pattern, edits) in FAULTS.items():
        if sys.argv[1:] and not any(word in fault for word in sys.argv[1:]):
            continue
        failed = try_fault(pattern, edits)
        unnoticed += not failed
        print(f"{fault}: {', '.join(failed) or 'NOT NOTICED'}", flush=True)
    build()
    return unnoticed


if __name__ == "__main__":
    sys.exit(main())
