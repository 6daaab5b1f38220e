#!/usr/bin/env python3
"""Shows that the tests bite: plants one fault at a time, and names the tests that fail.

It edits the checkout, builds in build/ and restores each file. It is too slow for CI.
Arguments choose the faults whose names contain them.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENGINE = "src/compiler/runtime/engine.cpp"
NORM = "kernels/cuda/norm_reduce.cu"
UPDATE = "kernels/cuda/update.cu"
CPU = "src/compiler/backend/cpu"
LAUNCH_UPDATE = "launch(update<T>, group_grid(op.weights.elements()), stream, op"
TABLE = "cuda-host.*Operations.MatchTheReference/cuda_bf16"

# For each: the ctest tests to try, and (file, text, replacement) edits.
FAULTS = {
    "a wrong index": (
        TABLE,
        [
            (
                "kernels/cuda/pool.cu",
                "(y - top) * window.columns.size",
                "(y - rows.begin) * window.columns.size",
            )
        ],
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
        "cuda-host.*Operations.MatchTheReference/cuda_",
        [
            (NORM, "(op.x, channel)) {}", "(op.x, channel)) { pivot = {}; }"),
            (NORM, "sums_around(pivot, op.size().rows,", "sums_around(0 * pivot, op.size().rows,"),
        ],
    ),
    "fused statistics that stay raw far from zero": (
        "cuda-host.*Operations.MatchTheReference/cuda_|EngineChoice.FusesStatistics",
        [(NORM, "if (!far) {", "if (!far || channels > 0) {")],
    ),
    "a learning rate passed by value": (
        "cuda-host.*Training.FollowsTheReference.*/cuda_fp32",
        [
            (ENGINE, "Engine::Engine(", "double host_lr = 0;\nEngine::Engine("),
            (ENGINE, "run(training(),", "host_lr = lr; run(training(),"),
            (UPDATE, 'kernels.h"\n', 'kernels.h"\nnamespace convoy { extern double host_lr; }\n'),
            (UPDATE, " update(Update op) {", " update(Update op, double lr) {"),
            (
                UPDATE,
                "  const UpdateCoefficients k",
                "op.lr.data = &lr; const UpdateCoefficients k",
            ),
            (UPDATE, LAUNCH_UPDATE, f"{LAUNCH_UPDATE}, host_lr"),
        ],
    ),
    "a filter that is kept for other panels": (
        "CpuKernels.ConvolveAsOneDnn",
        [
            (
                "kernels/cpu/conv/run.cpp",
                "previous >= 0 && previous / plan.row_parts == index / plan.row_parts",
                "previous >= 0",
            )
        ],
    ),
    "a bias gradient that depends on the threads": (
        "CpuKernels.GiveTheSameBits",
        [
            (
                "kernels/cpu/channel_sums.h",
                "(size.rows / 32, 64, 512)",
                "(size.rows / 32, terms == 1 ? 64 / thread_count() : 64, 512)",
            )
        ],
    ),
    "kernels that ignore the limit on instructions": (
        "e2e.bench",
        [
            (f"{CPU}/cpu_backend.cpp", "cpu::keep_from_avx2();", ""),
            (f"{CPU}/cpu_backend.cpp", "cpu::keep_from_avx512();", ""),
        ],
    ),
    "a bad value in the manual": (
        "e2e.docs",
        [("README.md", "--out runs/first\n", "--out runs/first --lr banana\n")],
    ),
    "a ReLU's gradient that is wrong near zero": (
        "e2e.pytorch",
        [
            (
                "kernels/cpu/norm_apply.cpp",
                "store_mask(passes,",
                "store_mask(hn::Gt(y, splat(3e-4F)),",
            )
        ],
    ),
    "a stall that is never injected": (
        "e2e.watchdog",
        [("tests/e2e/test_watchdog.py", '"file": ".step-16"', '"file": ".step-61"')],
    ),
    "dropout's gradient without its scale": (
        "e2e.models",
        [("src/compiler/nodes/dropout.cpp", "front(), 1 / (1 - probability)", "front(), 1")],
    ),
    "a recipe without its published accuracy": (
        "e2e.recipes",
        [("recipes/imagenet-resnet18.toml", "# Published: 69.8%.", "# Crops keep 8% or more.")],
    ),
    "a call of malloc in each step": (
        "AllocatesNothingInAStep",
        [
            (
                ENGINE,
                "run(training(),",
                "void* volatile block = malloc(1); free(block); run(training(),",
            )
        ],
    ),
    "oneDNN allocating a filter in each step": (
        "AllocatesNothingInAStep",
        [
            (
                f"{CPU}/onednn.cpp",
                "    repack.run({filter,",
                "    dnnl::memory(packed, engine);\n    repack.run({filter,",
            )
        ],
    ),
    "an option that an old checkpoint lacks going unchecked": (
        "e2e.released",
        [
            (
                "src/run/setup/resuming.cpp",
                "&& !moved &&",
                "&& !moved && point.checkpoint.record.settings.contains(key) &&",
            )
        ],
    ),
    "a new field of Shape in the data's fingerprint": (
        "e2e.released",
        [("src/data/shards/census.cpp", "image.w, image.c};", "image.w, image.c, 1};")],
    ),
}


def build():
    result = subprocess.run(["cmake", "--build", ROOT / "build"], capture_output=True)
    if result.returncode != 0:
        sys.exit(f"the build failed:\n{result.stdout.decode()}")


def failing_tests(pattern):
    command = ["ctest", "--test-dir", ROOT / "build", "-R", pattern]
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
