import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "oracle")

from clinic import PACKINGS, pack, write_clinic  # noqa: E402
from harness import (  # noqa: E402
    CONVOY,
    FASHION_MNIST,
    ROOT,
    SHORT,
    Run,
    can_unshare,
    convoy,
    make_shards,
    mpirun,
    over_tcp,
    run,
    succeed,
    train,
)

CLUSTER = ROOT / "slurm/scratch-cluster"


@pytest.fixture
def within(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """240 training and 50 validation images of 12x10, in 6 classes."""
    return make_shards(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def carved(small, tmp_path_factory):
    """The same source, with a validation split that is not its test split."""
    shards = tmp_path_factory.mktemp("carved")
    succeed(convoy("pack", small.parent / "source", shards, "--val-fraction", 0.25))
    return shards


@pytest.fixture(scope="session")
def colour(tmp_path_factory):
    """48 training and 20 validation images of 36x44x3, in 6 classes."""
    return make_shards(tmp_path_factory.mktemp("colour"), train=48, test=20, shape=(36, 44, 3))


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """The table of 120 images of 16x20x3, of 40 patients."""
    folder = tmp_path_factory.mktemp("clinic")
    write_clinic(folder)
    return folder / "labels.csv"


@pytest.fixture(scope="session")
def tasks(clinic, tmp_path_factory):
    """Its shards for each task, with a third of the patients as val."""
    folder = tmp_path_factory.mktemp("tasks")
    split = "--val-fraction 0.34 --group-key patient"
    return {task: pack(clinic, folder / task, f"{own} {split}") for task, own in PACKINGS.items()}


@pytest.fixture(scope="session")
def resnet20(colour, tmp_path_factory):
    """A state dict of NumPy arrays for `colour`, which spares a test the import of PyTorch."""
    options = "--max-steps 1 --batch-size 2 --threads 1"
    return train(colour, tmp_path_factory.mktemp("resnet20"), options, "resnet20").weights


@pytest.fixture(scope="session")
def fashion(tmp_path_factory):
    if not FASHION_MNIST.is_dir():
        pytest.skip("needs Debian's package dataset-fashion-mnist")
    shards = tmp_path_factory.mktemp("fashion")
    succeed(convoy("pack", FASHION_MNIST, shards))
    return shards


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """Unpacked, with what scripts/bundle said beside it. Under ctest all tests share one."""
    folder = tmp_path_factory.mktemp("bundle")
    packed = Path(os.environ.get("TESTED_BUNDLE", folder))
    archive = packed / "bundle.tar.xz"
    if packed == folder:
        said = succeed(run([ROOT / "scripts/bundle", archive, CONVOY])).stdout
    else:
        said = (packed / "log").read_text()
    (folder / "log").write_text(said)
    assert archive.stat().st_size < 30_000_000
    succeed(run(["tar", "-xf", archive, "-C", folder]))
    return folder / "convoy-bundle"


@pytest.fixture(scope="module")
def slurm():
    """Runs a command on the login node of a real two-node Slurm, whose GPUs are pretend."""
    if not shutil.which("srun"):
        pytest.skip("needs Slurm: scripts/install-packages test")
    if not can_unshare("--net", "--uts", "--mount"):
        pytest.skip("the scratch cluster needs namespaces, which this system does not allow")
    # munge wants a short path that all can search.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        succeed(run([CLUSTER, "up", folder]))
        env = {"PATH": f"{CONVOY.parent}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": None}
        yield lambda line, *more: run([CLUSTER, "exec", folder, *line.split(), *more], env)
        succeed(run([CLUSTER, "down", folder]))


@pytest.fixture(scope="module", params=[mpirun, over_tcp])
def launcher(request):
    """Gives the words that start a number of ranks: over MPI, and over Gloo."""
    return request.param


@pytest.fixture(scope="session")
def assert_one_world(small, tmp_path_factory):
    """For a job that trained with SHORT on the small data."""
    alone = train(small, tmp_path_factory.mktemp("alone"), SHORT)

    def check(log, folder, ranks):
        assert re.findall(r"ranks  (\d+)", log) == [str(ranks)], log
        assert re.findall(r"rank (\d+) of \d+ on", log) == [str(rank) for rank in range(ranks)]
        assert Run(folder).losses == pytest.approx(alone.losses, abs=1e-4)

    return check


def pytest_sessionfinish(session, exitstatus):
    """ctest sees a file as one test, which must not count as passed if any of it was skipped."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = 77
