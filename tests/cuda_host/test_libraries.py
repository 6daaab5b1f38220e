"""Hosts on which one of NVIDIA's libraries, or the module, cannot be loaded."""

import re
import shutil
from pathlib import Path

import pytest
from harness import CONVOY, assert_refused, run, succeed, train_line, write_source
from stand_ins import ALL_GPUS, PROGRAM

MODULE = CONVOY.with_name("libconvoy_cuda.so")
DRIVER = PROGRAM.parent / "driver"
ONE_STEP = "--batch-size 4 --max-steps 1"


def linked_by(file):
    found = re.findall(r"=> (/\S+)", succeed(run(["ldd", file])).stdout)
    return {Path(path).name: path for path in found}


def without(folder, *names):
    """Variables under which empty files hide these libraries, for CUDA 12 and 13 alike."""
    folder = folder / "lib"
    folder.mkdir()
    for name in names:
        for version in ("2", "9", "12", "13", *(f"{a}.{b}" for a in (12, 13) for b in range(10))):
            (folder / f"{name}.so.{version}").touch()
    cudnn = Path(linked_by(MODULE)["libcudnn.so.9"])
    for path in cudnn.parent.glob("libcudnn*.so.9"):  # cuDNN looks beside itself first
        if not (folder / path.name).exists():
            (folder / path.name).symlink_to(path)
    return ALL_GPUS | {"LD_LIBRARY_PATH": f"{folder}:{DRIVER}:{cudnn.parent}"}


def test_all_but_a_gpus_work_needs_none_of_them(tmp_path):
    assert [name for name in linked_by(CONVOY) if re.match(r"lib(cuda|cudnn|nccl)", name)] == []
    write_source(tmp_path / "source")
    host = without(tmp_path, "libcudart", "libcudnn", "libnccl")
    succeed(run([CONVOY, "pack", tmp_path / "source", tmp_path / "data"], host))
    line = train_line(tmp_path / "data", tmp_path / "run", f"{ONE_STEP} --device cpu")
    succeed(run([CONVOY, *line], host))
    succeed(run([CONVOY, "plan", "--model", "resnet18", "--device", "cuda"], host))


@pytest.mark.parametrize(
    ("program", "library", "remedy"),
    [
        (CONVOY, "libcudart", "the runtime for CUDA"),
        (CONVOY, "libcudnn", "cuDNN 9 for CUDA"),
        (CONVOY, "libnccl", "NCCL 2.13 or later"),
        (PROGRAM, "libcudnn_engines_precompiled", "one whole cuDNN 9"),
        (PROGRAM, "libcudnn_heuristic", "one whole cuDNN 9"),
        (PROGRAM, "libcublasLt", "put the libraries of CUDA"),
    ],
    ids=lambda value: value if str(value).startswith("lib") else "",
)
def test_a_missing_library_is_one_message_and_no_fall_to_the_cpu(
    tiny, tmp_path, program, library, remedy
):
    result = run([program, *train_line(tiny, tmp_path / "run")], without(tmp_path, library))
    assert_refused(result, f"{library}.so", remedy, "LD_LIBRARY_PATH", "--device cpu")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("library", ["libnvrtc", "libnvrtc-builtins"])
def test_without_nvrtc_it_trains_with_one_warning_and_fuses_once_that_is_mended(
    tiny, tmp_path, library
):
    def start(name, host):
        options = f"{ONE_STEP} --precision bf16 --fusion all"
        line = train_line(tiny, tmp_path / name, options, "resnet20")
        return succeed(run([PROGRAM, *line], host)).stderr

    host = without(tmp_path, library)
    for nvrtc in (Path(linked_by(MODULE)[name]) for name in linked_by(MODULE) if "cudart" in name):
        for path in nvrtc.parent.glob("libnvrtc.so.1?"):  # its builtins are sought beside it
            if library != "libnvrtc":
                (tmp_path / "lib" / path.name).symlink_to(path)
    log = start("without", host)
    (warning,) = re.findall(r"warning: dropped .*", log)
    assert f"{library}.so" in warning
    assert " 0 of 21 norms" in log
    assert " 0 of 21 norms" not in start("with", ALL_GPUS)


def test_a_program_without_its_module_says_so(tiny, tmp_path):
    alone = shutil.copy(CONVOY, tmp_path)
    result = run([alone, *train_line(tiny, tmp_path / "run")], without(tmp_path))
    assert_refused(result, MODULE.name, "beside the program")


def test_an_installed_program_finds_its_module(tiny, tmp_path):
    succeed(run(["cmake", "--install", CONVOY.parent, "--prefix", tmp_path / "usr"]))
    line = [tmp_path / "usr/bin/convoy", *train_line(tiny, tmp_path / "run")]
    assert_refused(run(line, without(tmp_path, "libnccl")), "libnccl.so")


def test_a_module_of_another_commit_is_refused(tiny, tmp_path):
    commit = (CONVOY.parent / "generated/commit.h").read_bytes().split(b'"')[1]
    other = MODULE.read_bytes().replace(commit + b"\0", b"0" * len(commit) + b"\0")
    (tmp_path / MODULE.name).write_bytes(other)
    line = [shutil.copy(CONVOY, tmp_path), *train_line(tiny, tmp_path / "run")]
    assert_refused(run(line, without(tmp_path)), "is of commit 0000", "install the two together")


def test_a_program_that_pip_installed_takes_nvidias_wheels(tiny, tmp_path):
    prefix = tmp_path / "env[1]"
    succeed(run(["cmake", "--install", CONVOY.parent, "--prefix", prefix]))
    site = prefix / "lib/python3.12/site-packages"
    (site / "convoy").mkdir(parents=True)
    (site / "convoy/keywords.py").touch()
    line = [prefix / "bin/convoy", *train_line(tiny, tmp_path / "run")]
    wheels = {"cudnn": "libcudnn.so.9", "nccl": "libnccl.so.2"}
    for name, library in wheels.items():
        (site / "nvidia" / name).mkdir(parents=True)
        (site / "nvidia" / name / "lib").symlink_to(Path(linked_by(MODULE)[library]).parent)
    log = run(line, ALL_GPUS | {"LD_LIBRARY_PATH": str(DRIVER), "LD_DEBUG": "libs"}).stderr
    for name, library in wheels.items():
        assert f"calling init: {site}/nvidia/{name}/lib/{library}" in log
    chosen = without(tmp_path, "libcudnn")
    assert_refused(run(line, chosen), f"{tmp_path}/lib/libcudnn", "convoy-train[cuda")
