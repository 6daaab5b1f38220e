"""Stop signals and time limits: all ranks stop at one step, save, and exit with 75."""

import time
from signal import SIGINT, SIGTERM, SIGUSR1, SIGUSR2

import pytest
from harness import (
    CONVOY,
    REPORT_STATUS,
    Run,
    assert_same_run,
    convoy,
    fault,
    run,
    saved_steps,
    stop_step,
    succeed,
    train_line,
)

LINE = "--global-batch 30 --epochs 3 --augment crop-flip"
RANKS = 3


@pytest.fixture(scope="module")
def finish(small, launcher):
    return lambda out: succeed(run([*launcher(RANKS), CONVOY, *train_line(small, out, LINE)]))


@pytest.fixture(scope="module")
def whole(finish, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    finish(folder)
    return Run(folder)


def stop(launcher, data, out, env=None, options=""):
    line = [*REPORT_STATUS, CONVOY, *train_line(data, out, f"{LINE} {options}")]
    result = run([*launcher(RANKS), *line], env)
    assert result.stdout.splitlines() == ["status 75"] * RANKS, result.stderr
    assert saved_steps(out)[-1] == stop_step(result) == len(Run(out).steps)
    return result


@pytest.mark.parametrize(
    ("signal", "rank", "times"), [(SIGTERM, 0, 2), (SIGUSR1, 1, 1), (SIGUSR2, 2, 1), (SIGINT, 1, 2)]
)
def test_a_signal_to_one_rank_stops_them_all(
    launcher, finish, small, whole, tmp_path, signal, rank, times
):
    how = {"rank": rank, "times": times, "signal": signal}
    result = stop(
        launcher,
        small,
        tmp_path,
        fault("pread", "train-", after=tmp_path / "config.toml", skip=130, **how),
    )
    assert f"rank {rank} received {signal.name}" in result.stderr
    assert 8 < stop_step(result) < 16
    finish(tmp_path)
    assert_same_run(tmp_path, whole)


def test_a_signal_during_start_up(launcher, finish, small, whole, tmp_path):
    assert (
        stop_step(stop(launcher, small, tmp_path, fault("pread", ".h5", rank=2, signal=SIGTERM)))
        == 0
    )
    finish(tmp_path)
    assert_same_run(tmp_path, whole)


def test_a_signal_during_evaluation_leaves_it_for_the_next_job(
    launcher, finish, small, whole, tmp_path
):
    when = fault("pread", "val-", rank=1, after=tmp_path / "config.toml", signal=SIGUSR1)
    assert stop_step(stop(launcher, small, tmp_path, when)) == 8
    assert Run(tmp_path).evals == []
    finish(tmp_path)
    assert_same_run(tmp_path, whole)


def test_signals_during_the_saves_do_not_cut_them_short(launcher, finish, small, whole, tmp_path):
    stop(
        launcher,
        small,
        tmp_path,
        fault("fsync", ".step-", times=99, signal=SIGTERM, seconds=0.2),
        "--checkpoint-every 2",
    )
    finish(tmp_path)
    assert_same_run(tmp_path, whole)


def test_a_time_limit(launcher, small, tmp_path):
    assert (
        "time limit"
        in stop(launcher, small, tmp_path, options="--epochs 99999 --time-limit 2s").stderr
    )


def test_the_end_of_the_slurm_job(small, tmp_path):
    line = train_line(small, tmp_path, "--epochs 99999")
    result = convoy(*line, env={"SLURM_JOB_END_TIME": int(time.time()) + 6})
    assert result.returncode == 75
    assert "time limit" in result.stderr


def test_other_commands_end_on_a_signal_as_usual(small, tmp_path):
    when = fault("fsync", ".h5", signal=SIGTERM)
    assert convoy("pack", small.parent / "source", tmp_path, env=when).returncode == -SIGTERM
