"""What a run measures and says of itself, and `convoy inspect RUN`."""

import csv
import json
import signal
import socket

import pytest
from harness import (
    CONVOY,
    Run,
    assert_refused,
    convoy,
    fault,
    in_background,
    succeed,
    train,
    train_line,
    wait_for,
)

COLUMNS = (
    "epoch batch_idx num_samples percentage_completed loss time_elapsed learning_rate accuracy "
    "gpu_utilization gpu_memory_usage cpu_usage mem_usage"
)


def inspect(folder):
    return json.loads(succeed(convoy("inspect", folder, "--json")).stdout)


def slow_reads(rank, folder):
    return fault("pread", "train-", rank=rank, after=folder / "jobs.jsonl", times=1e9, seconds=0.02)


def test_every_rank_is_measured_and_keeps_a_log(small, tmp_path):
    run = train(small, tmp_path, "--epochs 2 --global-batch 40", ranks=2)
    assert [(r["step"], r["rank"]) for r in run.system][-2:] == [(12, 0), (12, 1)]
    for record in run.system:
        parts = [record[key] for key in ("data_wait", "compute", "comm_wait")]
        assert min(parts) >= 0
        assert record["compute"] > 0
        assert sum(parts) <= 1.001 * record["seconds"]
        assert record["mem_usage"] > 1
        assert record["gpu_utilization"] is None
    for rank in (0, 1):
        log = (tmp_path / f"ranks/rank-{rank}.log").read_text()
        assert f"rank {rank} of 2 starts at step 0 on {socket.gethostname()}" in log
        assert "step 12: " in log


def test_a_starved_loader_is_named_with_its_remedy(small, tmp_path):
    line = train_line(small, tmp_path, "--max-steps 12 --batch-size 8")
    log = succeed(convoy(*line, env=slow_reads(0, tmp_path))).stderr
    assert "The loader holds the run back" in log
    assert "--cpus-per-task" in log
    assert inspect(tmp_path)["bottleneck"] in log


def test_a_slow_rank_is_named_with_its_host(small, tmp_path):
    line = train_line(small, tmp_path, "--max-steps 10 --batch-size 8")
    log = succeed(convoy(*line, ranks=3, env=slow_reads(2, tmp_path))).stderr
    assert f"Rank 2 on {socket.gethostname()} holds the run back" in log


def test_a_ranks_failure_is_in_its_own_log(small, tmp_path):
    crash = fault("pread", "val-", rank=1, after=tmp_path / "jobs.jsonl", signal=signal.SIGSEGV)
    assert convoy(
        *train_line(small, tmp_path, "--epochs 1 --batch-size 8"), ranks=2, env=crash
    ).returncode
    assert "crashed with signal 11" in (tmp_path / "ranks/rank-1.log").read_text()
    assert inspect(tmp_path)["state"] in ("interrupted", "failed")


def test_the_csv_has_each_step_and_evaluation_once_across_a_resume(small, tmp_path):
    options = "--epochs 2 --batch-size 60 --checkpoint-every 1 --keep-last 9"
    train(small, tmp_path, options)
    for step in (6, 7, 8):
        (tmp_path / f"checkpoints/step-{step}.safetensors").unlink()
    with (tmp_path / "metrics.csv").open("a") as file:
        file.write("1,0,torn")
    run = train(small, tmp_path, options)
    with (tmp_path / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == COLUMNS.split()
    steps = [row for row in rows if not row["accuracy"]]
    assert [tuple(row.values())[:4] for row in steps] == [
        (str(epoch), str(i), str(60 * i + 60), str(25 * i + 25))
        for epoch in (1, 2)
        for i in range(4)
    ]
    assert [float(row["loss"]) for row in steps] == pytest.approx(run.losses)
    assert [float(row["accuracy"]) for row in rows if row["accuracy"]] == [
        e["top1"] for e in run.evals
    ]
    times = [float(row["time_elapsed"]) for row in rows]
    assert times == sorted(times)
    assert float(steps[-1]["mem_usage"]) > 1
    assert steps[0]["mem_usage"] == ""
    assert {row["gpu_utilization"] + row["gpu_memory_usage"] for row in rows} == {""}


def test_inspect_follows_a_run_through_its_states(small, tmp_path):
    line = [CONVOY, *train_line(small, tmp_path, "--epochs 1000000 --batch-size 60")]
    for ending, state in ((signal.SIGKILL, "interrupted"), (signal.SIGTERM, "stopped")):
        with in_background(line, {"SLURM_JOB_ID": 77}) as job:
            wait_for(lambda: '"running"' in convoy("inspect", tmp_path, "--json").stdout)
            wait_for(lambda: inspect(tmp_path)["best_top1"] is not None)
            live = inspect(tmp_path)
            assert live["alive"]
            assert live["steps"] == 4_000_000
            assert live["seconds_left"] > 0
            succeed(convoy("report", tmp_path))
            job.send_signal(ending)
            job.finish()
        assert (inspect(tmp_path)["state"], inspect(tmp_path)["alive"]) == (state, False)
    run, facts = Run(tmp_path), inspect(tmp_path)
    assert (facts["step"], facts["jobs"]) == (len(run.steps), 2)
    assert facts["best_top1"] == max(record["top1"] for record in run.evals)
    text = succeed(convoy("inspect", tmp_path)).stdout
    for words in (f"step {len(run.steps)} of 4000000", "received SIGTERM", "77; squeue"):
        assert words in text


def test_what_is_no_run_gets_the_advice_that_fits_it(small, tmp_path):
    run = train(small, tmp_path / "1", "--max-steps 1").folder
    assert_refused(convoy("inspect", tmp_path), run, f"convoy report {tmp_path}")
    assert_refused(convoy("inspect", tmp_path / "2"), "No such file", "--out")
    source = small.parent / "source"
    assert_refused(convoy("inspect", source), f"convoy pack {source} DIR")
    assert_refused(convoy("train", "--out", run), f"--config {run}/config.toml")
    succeed(convoy("train", "--out", run, "--config", run / "config.toml"))


def test_a_diverged_run_says_so(small, tmp_path):
    assert convoy(*train_line(small, tmp_path, "--batch-size 8 --lr 1e30")).returncode == 1
    assert "training diverged" in succeed(convoy("inspect", tmp_path)).stdout
