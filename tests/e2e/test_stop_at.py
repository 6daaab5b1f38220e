"""--stop-at, and the time that a run takes to it."""

import csv
import json

import pytest
from harness import (
    Run,
    assert_refused,
    convoy,
    make_shards,
    saved_steps,
    succeed,
    train,
    train_line,
)

LINE = "--global-batch 30 --epochs 6 --lr 0.002"


@pytest.fixture(scope="module")
def whole(small, tmp_path_factory):
    run = train(small, tmp_path_factory.mktemp("whole"), LINE)
    losses = [record["loss"] for record in run.evals]
    assert losses == sorted(losses, reverse=True)
    return run


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def reached(folder):
    return [own for own in records(folder / "metrics.jsonl") if own["event"] == "reached"]


def inspect(folder):
    return json.loads(succeed(convoy("inspect", folder, "--json")).stdout)


@pytest.mark.parametrize("metric", ["top1", "loss", "auc"])
def test_a_run_ends_at_the_first_evaluation_that_has_the_value(small, whole, tmp_path, metric):
    goal = whole.evals[2][metric]
    sign = -1 if metric == "loss" else 1
    first = next(own for own in whole.evals if sign * own[metric] >= sign * goal)
    run = train(small, tmp_path, f"{LINE} --stop-at {metric}={goal}")
    assert run.evals == whole.evals[: first["epoch"]]
    (record,) = reached(tmp_path)
    assert (record["step"], record["metric"], record["goal"]) == (first["step"], metric, goal)
    assert record["value"] == first[metric]
    assert len(run.steps) == saved_steps(tmp_path)[-1] == first["step"]


def test_the_run_inspect_and_the_report_give_the_time(small, whole, tmp_path):
    line = train_line(small, tmp_path, f"{LINE} --stop-at mae=1 --stop-at top1=1%")
    assert_refused(convoy(*line), "--stop-at mae is not for the data's task", "top1")
    line = train_line(small, tmp_path, f"{LINE} --stop-at loss=0 --stop-at top1=1%")
    log = succeed(convoy(*line, ranks=2)).stderr
    (record,) = reached(tmp_path)
    found = inspect(tmp_path)
    assert found["reached"] | {"event": "reached"} == record
    assert (found["state"], found["seconds_left"], found["gpu_hours"]) == ("finished", 0, 0)
    assert Run(tmp_path).system[-1]["elapsed"] < record["seconds"] < found["seconds"]

    time = f"{record['seconds']:.1f} s"
    text = succeed(convoy("inspect", tmp_path)).stdout
    assert "it ended early, by --stop-at" in text
    for output in (log, text):
        assert f"top-1 1.00% in epoch 1, with {record['value']:.2f}%" in output
        assert f"after {time} and 0 GPU hours" in output
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("Time to top-1 1.00%", time, "0 GPU hours", "--stop-at"))
    table = succeed(convoy("report", tmp_path, whole.folder, "--csv")).stdout
    cells = [(row["goal"], row["seconds_to_goal"]) for row in csv.DictReader(table.splitlines())]
    assert cells == [("top1=1", time.removesuffix(" s")), ("", "")]


def test_it_stays_finished_until_the_goal_moves_on(small, whole, tmp_path):
    def start(goal=""):
        return succeed(convoy(*train_line(small, tmp_path, f"{LINE} {goal}"))).stderr

    first = f"--stop-at loss={whole.evals[1]['loss']}"
    start(first)
    for goal in (first, "", "--stop-at loss=100"):
        assert "already finished; a further --stop-at" in start(goal)
    start(f"--stop-at loss={whole.evals[3]['loss']}")
    assert [own["epoch"] for own in reached(tmp_path)] == [2, 4]
    assert inspect(tmp_path)["reached"]["epoch"] == 4
    start("--stop-at none")
    assert Run(tmp_path).losses == whole.losses


def test_a_goal_that_is_missed_is_said_to_be(small, tmp_path):
    result = succeed(convoy(*train_line(small, tmp_path, "--epochs 1 --stop-at loss=0.001")))
    assert "loss 1.000e-03 was not reached in" in result.stderr
    assert inspect(tmp_path)["reached"] is None
    assert "loss=0.001 is not reached" in succeed(convoy("inspect", tmp_path)).stdout
    assert "loss=0.001 is not reached" in (tmp_path / "report.html").read_text()


def as_if_killed(folder, elapsed, **job):
    """After its second epoch's evaluation, before the checkpoint of that."""
    (folder / "checkpoints/step-16.safetensors").unlink()
    start = records(folder / "jobs.jsonl")[0] | job
    kept = {key: value for key, value in start.items() if value is not None}
    (folder / "jobs.jsonl").write_text(json.dumps(kept) + "\n")
    lines = records(folder / "metrics.jsonl")
    [own for own in lines if own["event"] == "system"][-1]["elapsed"] = elapsed
    (folder / "metrics.jsonl").write_text("".join(json.dumps(own) + "\n" for own in lines))


def test_the_time_counts_earlier_jobs_and_the_work_that_a_kill_lost(small, whole, tmp_path):
    line = f"{LINE} --stop-at loss={whole.evals[1]['loss']}"
    train(small, tmp_path, line)
    as_if_killed(tmp_path, 5400, gpus=8)
    assert inspect(tmp_path)["gpu_hours"] == 12
    log = succeed(convoy(*train_line(small, tmp_path, line))).stderr
    (record,) = reached(tmp_path)
    own = records(tmp_path / "jobs.jsonl")[-1]["seconds"]
    assert 5400 < record["seconds"] < 5400 + own
    assert record["gpu_hours"] == 12
    assert "and 12.00 GPU hours" in log
    train(small, tmp_path, f"{LINE} --stop-at none")
    assert records(tmp_path / "jobs.jsonl")[-1]["earlier_seconds"] == pytest.approx(5400 + own)


def test_no_time_is_made_up_for_a_job_that_recorded_none(small, whole, tmp_path):
    line = f"{LINE} --stop-at loss={whole.evals[1]['loss']}"
    train(small, tmp_path, line)
    as_if_killed(tmp_path, None, earlier_seconds=None)
    assert "after an unknown time" in succeed(convoy(*train_line(small, tmp_path, line))).stderr
    assert inspect(tmp_path)["reached"]["seconds"] is None


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ("75.9", "such as top1=75.9"),
        ("accuracy=75", "choose one of top1"),
        ("top1=high", "give a finite number"),
        ("top1=101", "at most 100"),
        ("auc=90", "at most 1"),
        ("loss=-1", "at least 0"),
    ],
)
def test_a_goal_that_no_run_could_reach_is_refused(small, tmp_path, goal, words):
    assert_refused(convoy(*train_line(small, tmp_path, f"--stop-at {goal}")), words)


def test_a_goal_needs_something_to_evaluate(tmp_path):
    data = make_shards(tmp_path, test=0)
    line = train_line(data, tmp_path / "run", "--stop-at top1=50")
    assert_refused(convoy(*line), "--stop-at needs a split", "--val-fraction")
