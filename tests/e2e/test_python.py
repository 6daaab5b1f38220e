"""train, evaluate and predict from Python."""

import inspect
import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from harness import (
    PACKAGE,
    ROOT,
    Run,
    in_background,
    launch_arguments,
    mpirun,
    run,
    saved_steps,
    succeed,
    train,
    wait_for,
    write_photos,
)
from harness import convoy as program
from package import convoy

ENV = {"PYTHONPATH": PACKAGE, "PYTHONDONTWRITEBYTECODE": 1}
ENDLESS = {"model": "simple-cnn", "epochs": 100_000, "batch_size": 8, "threads": 1, "device": "cpu"}


def script(small, out, **options):
    arguments = {"data": str(small), "out": str(out)} | ENDLESS | options
    return [sys.executable, "-c", f"import convoy; convoy.train(**{arguments})"]


def has_stepped(out):
    return (out / "metrics.jsonl").exists() and '"step"' in (out / "metrics.jsonl").read_text()


def test_importing_it_loads_no_other_library():
    code = "import sys; before = set(sys.modules); import convoy; print(*set(sys.modules) - before)"
    loaded = {
        name.split(".")[0]
        for name in succeed(run([sys.executable, "-c", code], ENV)).stdout.split()
    }
    assert loaded - sys.stdlib_module_names == {"convoy"}


@pytest.mark.parametrize(
    ("command", "name"), [("train",) * 2, ("eval", "evaluate"), ("predict",) * 2, ("pack",) * 2]
)
def test_every_option_is_a_documented_keyword(command, name):
    options = set(
        re.findall(r"^ {2,6}(?:-\w, )?--([a-z0-9-]+)", program(command, "--help").stdout, re.M)
    )
    function = getattr(convoy, name)
    for key in (option.replace("-", "_") for option in options - {"json", "launcher"}):
        assert key in inspect.signature(function).parameters
        assert f"\n    {key}: " in function.__doc__
    assert len(options) > 20


def test_keywords_do_what_the_options_do(small, tmp_path, capsys):
    line = "--epochs 2 --batch-size 30 --no-shuffle --schedule step --milestones 1"
    line += " --mean 0.4 --std 0.3"
    expected = train(small, tmp_path / "expected", f"{line} --stop-at top1=100,loss=0 --device cpu")
    records = []
    ours = convoy.train(
        data=small,
        model="simple-cnn",
        out=tmp_path / "ours",
        num_train_epochs=2,
        batch_size=30,
        no_shuffle=True,
        nesterov=False,
        init=None,
        schedule="step",
        milestones=[1],
        mean=(0.4,),
        std=0.3,
        stop_at={"top1": 100, "loss": 0},
        device="cpu",
        on_event=records.append,
    )
    assert ours.weights.read_bytes() == (expected.folder / "model.safetensors").read_bytes()
    assert (ours.evals, ours.stopped) == (expected.evals, False)
    assert records == list(
        map(json.loads, (ours.folder / "metrics.jsonl").read_text().splitlines())
    )
    assert ours.steps == [record for record in records if record["event"] == "step"]
    assert "model  simple-cnn" in capsys.readouterr().err

    both = [ours.weights, ours.best_weights]
    weights = [f"--weights={path}" for path in both]
    assert convoy.evaluate(data=small, weights=both) == json.loads(
        program("eval", "--data", small, "--json", *weights).stdout
    )
    photos = sorted(write_photos(tmp_path / "-photos", "a", each=2).rglob("*.pgm"))
    printed = json.loads(program("predict", *photos, "--json", "--top=2", *weights).stdout)
    assert (
        convoy.predict(photos, weights=both, top=2)
        == convoy.predict(*photos, weights=both, top=2)
        == printed
    )
    named = convoy.predict(photos[0], weights=ours.folder, classes=list("uvwxyz"))
    assert named[0]["top"][0]["class"] in "uvwxyz"


def test_errors_are_exceptions_with_the_programs_message(small, tmp_path):
    usual = {"data": small, "model": "simple-cnn", "out": tmp_path / "run"}
    for options, words in (
        ({"epoch": 1}, "did you mean --epochs"),
        ({"data": tmp_path / "absent"}, "cannot open the data folder"),
        ({"launcher": ["no-such-launcher"]}, "cannot start no-such-launcher"),
        ({"out": None}, "out is missing"),
    ):
        with pytest.raises(convoy.InputError, match=words):
            convoy.train(**usual | options)
    with pytest.raises(convoy.Error, match=r"^training diverged") as error:
        convoy.train(**usual, lr=1e9)
    assert error.value.status == 1
    with pytest.raises(convoy.Error, match="sh ended with status 3\nno such partition"):
        convoy.train(**usual, launcher="sh -c 'echo no such partition >&2; exit 3'")


@pytest.mark.parametrize("launcher", [[], mpirun(2)], ids=["alone", "mpirun"])
def test_on_event_stops_a_run_with_a_checkpoint(small, tmp_path, launcher):
    def goes_on(record):
        return record["event"] != "eval"

    first = convoy.train(data=small, out=tmp_path, launcher=launcher, on_event=goes_on, **ENDLESS)
    assert first.stopped
    assert first.weights.exists()
    assert saved_steps(tmp_path)[-1] == first.steps[-1]["step"]
    with pytest.raises(ZeroDivisionError):
        convoy.train(
            data=small, out=tmp_path, launcher=launcher, on_event=lambda _: 1 / 0, **ENDLESS
        )
    steps = [record["step"] for record in Run(tmp_path).steps]
    assert steps == list(range(1, saved_steps(tmp_path)[-1] + 1))
    assert len(steps) > len(first.steps)


def test_a_stop_that_nobody_here_asked_for_is_raised(small, tmp_path):
    with pytest.raises(convoy.Stopped, match="the time limit is near") as stop:
        convoy.train(data=small, out=tmp_path, time_limit=1, **ENDLESS)
    assert stop.value.run.stopped


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_the_end_of_python_stops_the_run_with_a_checkpoint(small, tmp_path, number):
    with in_background(script(small, tmp_path), ENV) as python:
        wait_for(lambda: has_stepped(tmp_path))
        python.send_signal(number)
        result = python.finish()
    if number == signal.SIGINT:
        assert result.stderr.rstrip().endswith("KeyboardInterrupt")
    else:
        wait_for(lambda: '"stopped"' in (tmp_path / "jobs.jsonl").read_text())
    assert saved_steps(tmp_path)[-1] == Run(tmp_path).steps[-1]["step"]


def test_there_is_a_bar_in_a_terminal_and_a_notebook_and_none_in_a_log(small, tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run(
        **launch_arguments(script(small, tmp_path / "a", epochs=1), ENV), stderr=theirs, check=True
    )
    assert re.search(r"\r\[#+\] epoch 1/1  step 30/30", os.read(ours, 1 << 16).decode())
    python, option, code = script(small, tmp_path / "b", epochs=1)
    notebook = f"import sys; sys.modules['ipykernel'] = sys; {code}"
    assert "#] epoch 1/1" in succeed(run([python, option, notebook], ENV)).stderr
    assert "#" not in succeed(run(script(small, tmp_path / "c", epochs=1), ENV)).stderr


def test_a_launcher_takes_it_to_slurm_and_ctrl_c_follows(small, slurm, tmp_path):
    launcher = ["srun", "-K", "--nodes=2", "--ntasks=2", "--label"]
    python, option, code = script(small, tmp_path, launcher=launcher)
    interrupt = "on_event=lambda record: __import__('signal').raise_signal(2), "
    code = code.replace("train(", "train(" + interrupt)
    result = slurm(f"env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH={PACKAGE}", python, option, code)
    assert "ranks  2" in result.stderr
    assert "received SIGUSR1" in result.stderr
    assert result.stderr.rstrip().endswith("KeyboardInterrupt")
    assert saved_steps(tmp_path)[-1] == Run(tmp_path).steps[-1]["step"]


def test_the_optuna_example_prunes_trials(small, tmp_path):
    pytest.importorskip("optuna", reason="needs Optuna: scripts/install-pytorch")
    example = [sys.executable, ROOT / "examples/optuna_search.py", small, tmp_path]
    result = succeed(run([*example, "--model=simple-cnn", "--epochs=30", "--trials=6"], ENV))
    assert "has 100.00%" in result.stdout
    pruned = re.findall(r"Trial (\d+) pruned", result.stderr)
    assert pruned
    for number in pruned:
        assert (
            json.loads(program("inspect", tmp_path / f"trial-{number}", "--json").stdout)["state"]
            == "stopped"
        )
