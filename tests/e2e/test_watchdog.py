"""A job whose rank dies, freezes or stalls ends by itself, and names that rank."""

import re
import socket
from signal import SIGKILL, SIGSEGV, SIGSTOP

import pytest
from harness import CONVOY, errors, fault, run, succeed, train_line

LINE = "--global-batch 30 --epochs 3 --timeout 3"
# Hides a rank's death from the launcher, so that nothing but the watchdog ends the job.
OUTLIVE = ["sh", "-c", '"$@"; s=$?; [ $s != 137 ] || exec sleep 1000; exit $s', "sh"]


def ends_with(result, rank, *words):
    assert result.returncode != 0
    message = errors(result)[0]
    assert message.startswith(f"convoy: error: rank {rank} ({socket.gethostname()})"), message
    assert all(word in message for word in words), message
    return int(re.search(r"at step (\d+)", message)[1])


def in_second_epoch(out, rank, **what):
    return fault("pread", "train-", rank=rank, after=out / "config.toml", skip=130, **what)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank(launcher, small, tmp_path, rank):
    freeze = in_second_epoch(tmp_path, rank, signal=SIGSTOP)
    result = run([*launcher(3), CONVOY, *train_line(small, tmp_path, LINE)], freeze)
    assert ends_with(result, rank, "silent", "in the phase") < 16


def test_a_dead_rank(launcher, small, tmp_path):
    line = [*launcher(3), *OUTLIVE, CONVOY, *train_line(small, tmp_path, LINE)]
    ends_with(run(line, in_second_epoch(tmp_path, 1, signal=SIGKILL)), 1, "silent", "died")


@pytest.mark.parametrize(("rank", "ranks"), [(0, 1), (1, 3)])
def test_a_rank_that_stalls_in_its_loader(launcher, small, tmp_path, rank, ranks):
    stall = in_second_epoch(tmp_path, rank, seconds=1000)
    result = run([*launcher(ranks), CONVOY, *train_line(small, tmp_path, LINE)], stall)
    assert ends_with(result, rank, "no progress", "'loading data'") in range(5, 16)


def test_a_rank_that_stalls_during_start_up(launcher, small, tmp_path):
    stall = fault("pread", ".h5", rank=2, seconds=1000)
    result = run([*launcher(3), CONVOY, *train_line(small, tmp_path, LINE)], stall)
    assert ends_with(result, 2, "'start-up'") == 0


def test_a_rank_that_never_starts(launcher, small, tmp_path):
    absent = ["sh", "-c", '[ $OMPI_COMM_WORLD_RANK$RANK = 1 ] && exec sleep 1000; exec "$@"', "sh"]
    result = run([*launcher(3), *absent, CONVOY, *train_line(small, tmp_path, LINE)])
    ends_with(result, 0, "no sign of rank 1;")
    assert len(errors(result)) == 1


@pytest.mark.parametrize(
    "slow",
    [
        {"call": "fsync", "file": ".step-16", "seconds": 4.5},
        {"call": "pread", "file": "val-", "rank": 1, "times": 24, "seconds": 0.2},
    ],
)
def test_a_slow_checkpoint_or_evaluation_is_no_hang(launcher, small, tmp_path, slow):
    line = train_line(small, tmp_path, f"{LINE} --global-batch 4 --max-steps 16 --workers 1")
    log = tmp_path / "struck"
    variables = fault(after=tmp_path / "config.toml", log=log, **slow)
    succeed(run([*launcher(2), CONVOY, *line], variables))
    assert len(log.read_text().splitlines()) * slow["seconds"] > 3  # the timeout


def test_a_crash_prints_rank_host_and_a_stack_trace(launcher, small, tmp_path):
    crash = in_second_epoch(tmp_path, 1, signal=SIGSEGV)
    result = run([*launcher(2), CONVOY, *train_line(small, tmp_path, LINE)], crash)
    ends_with(result, 1, "crashed with signal 11")
    assert re.search(r"convoy\(_ZN6convoy\w*(Trainer|Loader)", result.stderr), result.stderr
