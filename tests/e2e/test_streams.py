"""Standard output and error that are full, closed, broken or stalled."""

import fcntl
import os
import subprocess

import pytest
from harness import (
    CONVOY,
    DEADLINE,
    assert_same_run,
    fault,
    launch_arguments,
    run,
    saved_steps,
    succeed,
    train,
    train_line,
    wait_for,
    write_photos,
)

LINE = "--global-batch 8 --epochs 4 --log-every 1 --threads 1"


@pytest.fixture(scope="module", params=[1, 2])
def whole(small, tmp_path_factory, request):
    options = f"{LINE} --nproc {request.param}"
    return options, train(small, tmp_path_factory.mktemp("whole"), options)


@pytest.fixture
def stalled():
    """A full pipe that nobody reads."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    yield writer
    os.close(reader)
    os.close(writer)


def redirected(redirection, *line):
    return run(["bash", "-c", f'"$@" {redirection}', "bash", CONVOY, *line])


def start(line, env=None, **streams):
    return subprocess.Popen(**launch_arguments([CONVOY, *line], env), **streams)


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "2> >(head -n 3)", "2>&- <&-"])
def test_training_goes_on_without_its_log(small, tmp_path, whole, redirection):
    succeed(redirected(redirection, *train_line(small, tmp_path, whole[0])))
    assert_same_run(tmp_path, whole[1])


def test_training_goes_on_beside_a_stalled_log(small, tmp_path, whole, stalled):
    job = start(train_line(small, tmp_path, whole[0]), stderr=stalled, stdout=subprocess.DEVNULL)
    assert job.wait(DEADLINE) == 0
    assert_same_run(tmp_path, whole[1])


def test_a_job_saves_when_its_logs_reader_is_stopped_with_it(small, tmp_path):
    line = train_line(small, tmp_path, f"{LINE} --epochs 9999")
    job = start(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_for(lambda: "img/s" in job.stdout.readline())
    job.stdout.close()
    job.terminate()
    assert job.wait(DEADLINE) == 75
    assert saved_steps(tmp_path)


def test_the_watchdog_needs_no_stream(small, tmp_path, stalled):
    hang = fault("pread", "train-", after=tmp_path / "ranks", skip=100, seconds=1000)
    job = start(train_line(small, tmp_path, f"{LINE} --timeout 2"), hang, stderr=stalled)
    assert job.wait(DEADLINE) == 1
    assert "has made no progress" in (tmp_path / "ranks/rank-0.log").read_text()


def test_a_stalled_summary_is_a_failure_that_loses_nothing(small, tmp_path, stalled):
    line = train_line(small, tmp_path, "--max-steps 1")
    assert start(line, stdout=stalled, stderr=subprocess.DEVNULL).wait(DEADLINE) == 1
    assert (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_result_that_is_lost_is_status_1(small, tmp_path, redirection):
    out, photos = tmp_path / "run", write_photos(tmp_path / "photos")
    for line in [
        train_line(small, out, "--max-steps 1"),
        ["eval", "--data", small, "--weights", out, "--json"],
        ["predict", "--weights", out, photos / "a/0.pgm"],
        ["predict", "--weights", out, photos, "--json"],
        ["inspect", small, "--json"],
        ["report", out, "--csv"],
        ["plan", "--model", "resnet18"],
        ["pack", photos, tmp_path / "packed"],
        ["--version"],
    ]:
        result = redirected(redirection, *line)
        assert result.returncode == 1, line
        assert "cannot write the result" in result.stderr
