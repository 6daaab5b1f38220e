"""The wheel, in a new environment, on a host that has none of the libraries that it was built with.

tests/new-user also installs from a git URL, in a bare Debian.
"""

import re
import sys
from pathlib import Path

import pytest
from harness import CONVOY, ROOT, SHORT, Run, built_with_cuda, mpirun, run, succeed, train_line

OUTSIDE = {"PYTHONPATH": None, "LD_LIBRARY_PATH": None}


def pip(*words):
    succeed(run([sys.executable, "-m", "pip", *words], {"CXX": "c++"}, deadline=1100))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    pytest.importorskip("pip", reason="needs pip: scripts/install-pytorch")
    folder = tmp_path_factory.mktemp("wheel")
    # With build/'s depth and compiler's name ccache has all units but the GPU's, so take one GPU.
    settings = ["-Cbuild-dir=build-wheel", "-Ccmake.define.CMAKE_CUDA_ARCHITECTURES=80-real"]
    pip("wheel", "--no-deps", "--wheel-dir", folder, *settings, ROOT)
    (wheel,) = folder.glob("convoy_train-*-py3-none-linux_*.whl")
    succeed(run([sys.executable, "-m", "venv", "--without-pip", folder / "env"]))
    pip("--python", folder / "env/bin/python", "install", "--no-index", wheel)
    return folder / "env"


def test_it_needs_only_the_c_and_cxx_libraries_and_nvidias(prefix):
    files = [prefix / "bin/convoy", *(prefix / "lib/convoy").rglob("*.so*")]
    listing = run(["ldd", *files], OUTSIDE).stdout
    outside = {
        Path(path).name
        for path in re.findall(r"=> (/\S+)", listing)
        if not path.startswith(str(prefix))
    }
    assert all(
        re.match(r"lib(c|m|dl|rt|pthread|util|resolv|stdc\+\+|gcc_s|cudnn|nccl|z)\.so", name)
        for name in outside
    ), outside
    assert set(re.findall(r"(\S+) => not found", listing)) <= {"libcudnn.so.9", "libnccl.so.2"}
    assert (prefix / "lib/convoy/libconvoy_cuda.so").exists() == built_with_cuda()


def test_it_trains_alone_and_from_python_without_any_extra(prefix, small, tmp_path):
    code = f"""if True:
        import convoy
        run = convoy.train(config="fashion-mnist", data="{small}", out="run", nproc=2)
        print(run.evals[-1]["top1"], convoy.__version__, flush=True)
        convoy.to_torch(run.weights)"""
    result = run(
        ["env", "-C", tmp_path, "PATH=/nowhere", prefix / "bin/python", "-c", code], OUTSIDE
    )
    top1, version = result.stdout.split()
    assert float(top1) > 50
    assert version in succeed(run([CONVOY, "--version"])).stdout
    assert "convoy-train[torch]" in result.stderr
    assert "pip install wandb" in run([prefix / "bin/convoy-wandb", "run"], OUTSIDE).stderr
    assert (next(prefix.glob("lib/python*/site-packages/convoy")) / "py.typed").exists()


@pytest.mark.parametrize(
    "launcher", ["srun -K -N2 -n2 --mpi=pmix", "srun -K -N2 -n2 --mpi=none", "mpirun"]
)
def test_it_trains_under_a_launcher(prefix, small, slurm, assert_one_world, tmp_path, launcher):
    words = mpirun(2) if launcher == "mpirun" else launcher.split()
    path = f"PATH={prefix}/bin:/usr/bin:/bin"
    result = succeed(slurm("env", path, *words, "convoy", *train_line(small, tmp_path, SHORT)))
    assert_one_world(result.stderr, tmp_path, 2)
    assert ("Open MPI" in (tmp_path / "jobs.jsonl").read_text()) == ("none" not in launcher)
    assert Run(tmp_path).steps


def test_all_that_a_build_lacks_is_named_with_its_packages(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("HDF5", "fmt", "OpenMP")]
    result = run(["cmake", "-S", ROOT, "-B", tmp_path, "-DCONVOY_ONEDNN=ON", *hidden])
    assert result.returncode == 1
    assert (
        "apt-get install --no-install-recommends libhdf5-dev libfmt-dev libdnnl-dev"
        in result.stderr
    )
