"""The CPU image, built as users build it, under srun with a read-only root."""

import os
import shutil

import pytest
from harness import ROOT, SHORT, run, succeed


@pytest.fixture(scope="module")
def root(tmp_path_factory, slurm):
    if not all(map(shutil.which, ["mmdebstrap", "unsquashfs", "bwrap"])):
        pytest.skip("needs scripts/install-packages test image")
    if os.geteuid() != 0 and not shutil.which("newuidmap"):
        pytest.skip("building an image needs root, or newuidmap")
    folder = tmp_path_factory.mktemp("image")
    succeed(run([ROOT / "enroot/build", "cpu", folder / "cpu.sqsh"], deadline=1100))
    succeed(
        run(
            [
                "unsquashfs",
                "-no-xattrs",
                "-excludes",
                "-d",
                folder / "root",
                folder / "cpu.sqsh",
                "dev/*",
            ]
        )
    )
    yield folder / "root"
    shutil.rmtree(folder)


def inside(root, data, runs):
    """What enroot does: the image's variables beat the host's, and /etc/rc starts the command."""
    mounts = "--proc /proc --dev /dev --ro-bind /sys /sys --tmpfs /tmp"
    mounts += " --ro-bind /etc/hosts /etc/hosts"
    (root / "etc/hosts").touch()
    variables = (root / "etc/environment").read_text().split()
    binds = [
        "--ro-bind",
        root,
        "/",
        *mounts.split(),
        "--ro-bind",
        data,
        "/data",
        "--bind",
        runs,
        "/runs",
    ]
    return ["bwrap", *binds, "--chdir", "/", "env", *variables, "sh", "/etc/rc"]


def test_two_ranks_train_in_it(slurm, root, small, assert_one_world, tmp_path):
    line = f"convoy train --data /data --model simple-cnn --out /runs/one {SHORT}"
    launch = "srun -K --mpi=none --nodes=2 --ntasks=2"
    result = succeed(slurm(launch, *inside(root, small, tmp_path), *line.split()))
    assert_one_world(result.stderr, tmp_path / "one", 2)
    lasting = run(["stat", "-fc", "%T", tmp_path]).stdout.strip() not in ("tmpfs", "overlayfs")
    assert ("vanish" not in result.stderr) == lasting


def test_it_warns_of_a_folder_that_will_vanish(root, small, tmp_path):
    line = f"convoy train --data /data --model simple-cnn --out /tmp/run {SHORT}"
    result = succeed(run([*inside(root, small, tmp_path), *line.split()]))
    assert "/tmp/run is inside the container, and will vanish" in result.stderr


def test_it_has_no_compiler_and_asks_for_no_driver(root):
    assert not (root / "usr/bin/g++").exists()
    assert "NVIDIA" not in (root / "etc/environment").read_text()
