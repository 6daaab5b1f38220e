"""The bundle, unpacked in a root that has BusyBox and nothing else of a Linux system."""

import os
import re
import shutil

import pytest
from harness import Run, read_summary, run, succeed

# A private /proc, /dev and /sys, and then the command inside the root.
ENTER = """mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" &&
mount --rbind /sys "$0/sys" && exec chroot "$0" /bin/env -i PATH=/bin HOME=/tmp "$@" """
NAMESPACES = ["unshare", "--mount", "--pid", "--fork"]
if os.geteuid() != 0:
    NAMESPACES.append("--map-root-user")


@pytest.fixture(scope="module")
def root(bundle, tmp_path_factory):
    if not shutil.which("busybox") or run([*NAMESPACES, "true"]).returncode != 0:
        pytest.skip("needs busybox-static, and a system that allows namespaces")
    root = tmp_path_factory.mktemp("root")
    for folder in ("bin", "proc", "dev", "sys", "tmp", "any place"):
        (root / folder).mkdir()
    shutil.copytree(bundle, root / "any place" / bundle.name)
    shutil.copy(shutil.which("busybox"), root / "bin")
    for applet in set(succeed(run(["busybox", "--list"])).stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    return root


BIN = "any place/convoy-bundle/bin"


def inside(root, *command):
    return run(
        [*NAMESPACES, "sh", "-c", ENTER, root, *command], {"PATH": "/usr/sbin:/usr/bin:/bin"}
    )


def test_two_ranks_train_in_a_bare_root(root):
    convoy = f"/{BIN}/convoy"
    succeed(inside(root, convoy, "pack", f"/{BIN}/../share/fashion-mnist", "/tmp/data"))
    options = "--data /tmp/data --model simple-cnn --out /tmp/run --optimizer adam --epochs 1"
    line = [convoy, "train", *options.split(), "--device", "cpu"]
    assert "ranks  2" in succeed(inside(root, f"/{BIN}/mpirun", "-np", 2, *line)).stderr
    (evaluation,) = Run(root / "tmp/run").evals
    assert evaluation["samples"] == 2000
    assert evaluation["top1"] > 60


def test_no_plug_in_of_the_hosts_own_mpi_is_loaded(bundle):
    line = [bundle / "bin/mpirun", "-np", 2, bundle / "bin/convoy", "doctor", "--device", "cpu"]
    log = succeed(run([*line, "--precision", "fp32"], {"LD_DEBUG": "files"})).stderr
    plug_ins = set(re.findall(r"file=(\S*mca_\w+\.so) .*dynamically loaded", log))
    assert any("pmix_mca" in path for path in plug_ins)
    assert [path for path in plug_ins if not path.startswith(str(bundle))] == []


def test_other_encodings_are_read_in_a_bare_root(root):
    data = f"/{BIN}/../share/fashion-mnist"
    for encoding, option in [("utf-16", "utf-8"), ("shift_jis", "shift_jis")]:
        (root / "tmp/classes").write_text("\n".join("零一二三四五六七八九"), encoding=encoding)
        line = ["pack", data, f"/tmp/{option}", "--classes", "/tmp/classes", "--encoding", option]
        succeed(inside(root, f"/{BIN}/convoy", *line))
        assert "九" in succeed(inside(root, f"/{BIN}/convoy", "inspect", f"/tmp/{option}")).stdout


def test_the_check_rehearses_on_the_cpu(root, tmp_path):
    parts = ["versions", "doctor", "train-fp16", "two-ranks", "profile"]
    only = "|".join([*parts, "sanitizer"])
    succeed(run([root / BIN / "check", "--device", "cpu", "--only", only, tmp_path / "result"]))
    assert read_summary(tmp_path / "result") == dict.fromkeys(parts, "passed") | {
        "sanitizer": "skipped"
    }


def test_the_check_goes_on_past_failures(root):
    # There is no driver in the root, so every part that needs the GPU fails.
    assert inside(root, f"/{BIN}/check", "/tmp/result").returncode == 1
    outcomes = read_summary(root / "tmp/result")
    assert outcomes["doctor"] == outcomes["two-ranks"] == outcomes["profile"] == "FAILED"
    assert outcomes["compare-compiled-simple-cnn"] == "skipped"
