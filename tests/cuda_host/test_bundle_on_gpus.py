"""The bundle's CUDA parts, and its check with stand-ins for the GPUs and NVIDIA's programs."""

import re
import shutil

import pytest
from harness import CONVOY, ROOT, make_shards, read_summary, run, succeed
from stand_ins import ALL_GPUS, PROGRAM

PYTORCH = ROOT / ".tools/pytorch/bin/python"
PROGRAMS = {
    "nvidia-smi": 'echo "Stand-in A100, 999.1"',
    "compute-sanitizer": '[ "$2" = memcheck ] || { echo "error: a race"; exit 1; }',
    # The comparison takes the CPU for both sides, and compiles nothing.
    "python3": f"""[ "$1" != -c ] || exec {PYTORCH} "$@"
        exec {PYTORCH} $(echo "$*" | sed 's/cuda --/cpu --/; s/--compile//')""",
}


def test_it_has_the_module_and_its_runtime_and_names_the_least_driver(bundle):
    major = re.search(r"cuda (\d+)", succeed(run([CONVOY, "--version"])).stdout)[1]
    names = {path.name for path in bundle.glob("lib/*")}
    assert {"libconvoy_cuda.so", f"libcudart.so.{major}"} <= names
    assert not [name for name in names if re.match("libcudnn|libnccl", name)]
    driver = {"12": 525, "13": 580}[major]
    assert f"needs driver {driver} or later" in (bundle.parent / "log").read_text()


def test_it_loads_its_module_with_the_newest_cxx_library_at_hand(bundle, tmp_path):
    (own,) = bundle.glob("cxx/*")
    newer = tmp_path / "libstdc++.so.6.0.99"
    shutil.copy(own, newer)
    folders = f"{tmp_path}:{PROGRAM.parent / 'driver'}"
    variables = ALL_GPUS | {"CONVOY_CUDA_LIBRARIES": folders, "LD_DEBUG": "files"}
    log = run([bundle / "bin/convoy", "doctor"], variables).stderr
    loaded = re.findall(r"calling init: (.*)", log.split(f"file={newer.name} ", 1)[1])
    assert [path for path in loaded if "libstdc++" in path] == [str(newer)]
    assert str(bundle / "lib/libconvoy_cuda.so") in loaded


@pytest.fixture
def check(bundle, tmp_path):
    (tmp_path / "bin").mkdir()
    for name, script in PROGRAMS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    data = make_shards(tmp_path, train=48, test=8, shape=(4, 4), classes=2)

    def start(only, **variables):
        own = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "CONVOY_PROGRAM": PROGRAM}
        line = [bundle / "bin/check", "--tiny", data, "--only", only, tmp_path / "result"]
        result = run(line, ALL_GPUS | own | variables, deadline=500)
        return result, read_summary(tmp_path / "result")

    return start


def test_the_check_runs_its_gpu_parts_the_most_telling_first(check):
    result, outcomes = check("^[^c]|start")
    assert outcomes.pop("sanitizer-racecheck") == "FAILED"
    assert result.returncode == 1
    assert set(outcomes.values()) == {"passed"}, result.stdout
    assert list(outcomes)[:5] == [
        "versions",
        "doctor",
        "train-bf16",
        "two-gpus",
        "two-gpus-through-host",
    ]
    assert len(result.stdout.splitlines()) < 25
    for words in (
        "Stand-in A100, 999.1",
        "cuDNN 9",
        "top-1 ",
        "images/s",
        "status 1: error: a race",
    ):
        assert words in result.stdout


def test_the_check_skips_what_one_old_gpu_cannot_do_and_lists_what_was_dropped(check):
    lie = {"STAND_IN_GPU": "T4", "STAND_IN_GPUS": 1, "STAND_IN_FAULT": "no-capture"}
    result, outcomes = check("bf16|fp16|two-gpus$", **lie)
    assert outcomes == {"train-bf16": "skipped", "two-gpus": "skipped", "train-fp16": "passed"}
    assert "1 fast path(s) dropped\ndropped all CUDA graphs" in succeed(result).stdout


@pytest.mark.skipif(not PYTORCH.exists(), reason="needs scripts/install-pytorch")
def test_the_check_gives_the_ratio_to_pytorch(check):
    result, outcomes = check("compare")
    assert list(outcomes.values()) == ["passed"] * 3
    assert len(re.findall(r"beside [\d.,]+ images/s: [\d.]+x", succeed(result).stdout)) == 2
    assert re.search(r"to 0% in .* of Convoy at one size; [\d.]+ of PyTorch", result.stdout)
