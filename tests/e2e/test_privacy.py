"""Other users of a cluster get neither into a job nor at copies of private data."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from harness import (
    CONVOY,
    SHORT,
    assert_refused,
    convoy,
    free_port,
    in_background,
    run,
    succeed,
    train,
    train_line,
    wait_for,
    write_photos,
)

STRANGER = 54321
AS_STRANGER = ["setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")


@pytest.fixture
def public(small):
    """A folder like /tmp, with a copy of the program and of the small data."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o1777)
        shutil.copy(CONVOY, name)
        shutil.copytree(small, f"{name}/data")
        succeed(run(["chmod", "-R", "go+rX", f"{name}/data"]))
        yield Path(name)


def readable_by_others(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.name for path in files if path.stat().st_mode & 0o044}


def pod(port, rank):
    return {"RANK": rank, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}


@needs_root
def test_a_stranger_neither_joins_a_job_nor_ends_it(public, assert_one_world):
    line = [public / "convoy", *train_line(public / "data", public / "run", SHORT)]
    port = free_port()
    with in_background(line, pod(port, 0)) as first:
        (secret,) = wait_for(lambda: list(public.glob("run/.convoy-secret*")))
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600
        assert_refused(run([*AS_STRANGER, *line, "--lr", 5], pod(port, 1)), "CONVOY_TOKEN")
        succeed(run(line, pod(port, 1)))
        assert_one_world(succeed(first.finish()).stderr, public / "run", 2)
    assert not secret.exists()


def test_ranks_that_share_no_folder_need_a_token(small, tmp_path, assert_one_world):
    lines = [[CONVOY, *train_line(small, tmp_path / name, SHORT)] for name in "01"]
    port = free_port()
    with in_background(lines[0], pod(port, 0)) as first:
        assert_refused(run(lines[1], pod(port, 1)), "CONVOY_TOKEN")
        first.kill()
    token = {"CONVOY_TOKEN": "s3cret"}
    with in_background(lines[0], pod(port, 0) | token) as first:
        succeed(run(lines[1], pod(port, 1) | token))
        assert_one_world(succeed(first.finish()).stderr, tmp_path / "0", 2)


def test_a_loopback_job_listens_on_loopback_alone_and_stops_waiting_at_term(small, tmp_path):
    port = free_port()

    def addresses():
        tables = Path("/proc/net").glob("tcp*")
        rows = [row.split() for table in tables for row in table.read_text().splitlines()]
        return [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]

    with in_background([CONVOY, *train_line(small, tmp_path)], pod(port, 0)) as alone:
        assert wait_for(addresses) == [f"0100007F:{port:04X}"]
        alone.terminate()
        assert alone.finish().returncode == 75


@pytest.mark.parametrize("private", ["", "photos", "photos/b", "photos/b/3.pgm"])
def test_what_is_made_from_data_is_as_private_as_that(tmp_path, private):
    write_photos(tmp_path / "photos")
    succeed(run(["chmod", "-R", "go+rX", tmp_path / "photos"]))
    if private:
        succeed(run(["chmod", "go=", tmp_path / private]))
    for line in [
        "pack photos made/shards --val-fraction 0.25",
        "unpack made/shards made/images",
        "train --data made/shards --model simple-cnn --max-steps 1 --out made/run",
        "train --data photos --model simple-cnn --max-steps 1 --out made/direct --data-cache cache",
        "train --data made/shards --init made/run --max-steps 1 --out made/tuned --stage-to disk",
        "eval --data made/shards --weights made/run --save made/eval.h5",
        "predict photos --weights made/run --save made/predict.h5",
        "report made/run --html made/page.html",
    ]:
        succeed(run(["sh", "-c", 'umask 022; cd "$0"; exec "$@"', tmp_path, CONVOY, *line.split()]))
    exposed = readable_by_others(tmp_path / "made")
    shared = {"train-00000.h5", "00000000.png", "model.safetensors", "eval.h5", "page.html"}
    assert exposed == set() if private else exposed >= shared
    for folder in [*(tmp_path / "cache").iterdir(), *(tmp_path / "disk").iterdir()]:
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@needs_root
def test_each_user_stages_a_copy_and_trusts_no_other(public):
    options = f"--max-steps 2 --stage-to {public}"
    first = train(public / "data", public / "first", options)
    (copy,) = public.glob("convoy-*")
    theirs = train_line(public / "data", public / "theirs", options)
    succeed(run([*AS_STRANGER, public / "convoy", *theirs]))
    os.chown(copy, STRANGER, STRANGER)
    (copy / "train-00000.h5").write_text("planted")
    assert train(public / "data", public / "second", options).losses == first.losses
    assert (copy / "train-00000.h5").read_text() == "planted"
    assert len(list(public.glob("convoy-*"))) == 3
    assert_refused(convoy(*theirs), "belongs to another user", "--resume-from")
