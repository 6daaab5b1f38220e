"""When checkpoints are written, which stay, and what damage and full disks do to them."""

import json
import shlex
import shutil
import signal

import numpy as np
import pytest
from harness import (
    CONVOY,
    assert_refused,
    assert_same_run,
    can_unshare,
    contents,
    convoy,
    errors,
    fault,
    in_background,
    read_safetensors,
    run,
    saved_steps,
    succeed,
    train,
    train_line,
    wait_for,
)

# Eight steps an epoch.
LINE = "--global-batch 30 --epochs 3 --optimizer adam"


@pytest.fixture(scope="module")
def whole(small, tmp_path_factory):
    return train(small, tmp_path_factory.mktemp("whole"), LINE)


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "copy")


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ("", [8, 16, 24]),
        ("--keep-last 1", [24]),
        ("--checkpoint-every 5 --keep-last 99", [5, 8, 10, 15, 16, 20, 24]),
        ("--checkpoint-every 1", [22, 23, 24]),
        ("--keep-every 7 --keep-last 1", [7, 14, 21, 24]),
        ("--keep-every 2epochs --keep-last 1", [16, 24]),
    ],
)
def test_which_are_written_and_kept(small, whole, tmp_path, options, steps):
    train(small, tmp_path, f"{LINE} {options}")
    assert saved_steps(tmp_path) == steps
    assert_same_run(tmp_path, whole)


def test_kept_ones_outlive_a_job_that_does_not_ask_for_them(small, tmp_path):
    train(small, tmp_path, f"{LINE} --keep-every 7 --max-steps 10")
    train(small, tmp_path, f"{LINE} --keep-last 1 --keep-every 100")
    assert saved_steps(tmp_path) == [7, 24]


def test_a_run_remembers_which_to_keep(small, tmp_path):
    train(small, tmp_path, f"{LINE} --keep-last 100 --keep-every 30 --epochs 4")
    train(small, tmp_path, f"{LINE} --epochs 8")
    assert saved_steps(tmp_path) == sorted([*range(8, 65, 8), 30, 60])


def test_they_are_written_by_time(small, tmp_path):
    slow = fault("pread", "train-", after=tmp_path / "config.toml", times=1e9, seconds=0.004)
    train(small, tmp_path, f"{LINE} --epochs 1 --checkpoint-every 0.05s --keep-last 99", env=slow)
    assert saved_steps(tmp_path)[0] < 8


def test_one_is_written_on_request_and_training_goes_on(small, tmp_path):
    slow = fault("pread", "train-", after=tmp_path / "config.toml", times=1e9, seconds=0.1)
    line = train_line(small, tmp_path, "--global-batch 1 --epochs 1")
    with in_background([CONVOY, *line], slow) as job:
        wait_for((tmp_path / "config.toml").exists)
        (tmp_path / "save-now").touch()
        (step,) = wait_for(lambda: saved_steps(tmp_path))
        wait_for(lambda: (tmp_path / "metrics.jsonl").read_text().count("\n") > step + 1)
        assert job.poll() is None
    assert not (tmp_path / "save-now").exists()


def test_one_file_holds_all_by_pytorchs_names(whole):
    tensors, metadata = read_safetensors(whole.folder / "checkpoints/step-24.safetensors")
    for name, weights in whole.weights.items():
        assert np.array_equal(tensors.pop(name), weights)
        for moment in ("exp_avg", "exp_avg_sq"):
            assert tensors.pop(f"optimizer.{name}.{moment}").shape == weights.shape
    assert not tensors
    record = json.loads(metadata["run"])
    assert (metadata["convoy_format"], record["settings"]["optimizer"]) == ("1", "adam")
    assert record["progress"]["best_top1"] == max(result["top1"] for result in whole.evals)


def flip(raw, at):
    return raw[:at] + bytes([raw[at] ^ 1]) + raw[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: b"",
        lambda raw: raw[: len(raw) // 2],
        lambda raw: bytes(len(raw)),
        lambda raw: flip(raw, len(raw) - 1000),
        lambda raw: raw.replace(b'updates\\":24', b'updates\\":25'),
    ],
)
def test_a_damaged_newest_is_passed_over_loudly(small, whole, copy, damage):
    newest = copy / "checkpoints/step-24.safetensors"
    broken = damage(newest.read_bytes())
    newest.write_bytes(broken)
    result = succeed(convoy(*train_line(small, copy, LINE)))
    assert f"warning: the checkpoint {newest} is damaged" in result.stderr
    assert "resume after step 16" in result.stderr
    assert_same_run(copy, whole)
    assert newest.with_suffix(".safetensors.damaged").read_bytes() == broken


def test_nothing_is_overwritten_when_all_are_damaged(small, copy):
    for path in (copy / "checkpoints").iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    before = contents(copy)
    result = convoy(*train_line(small, copy, LINE))
    assert result.returncode == 2
    assert "every checkpoint" in errors(result)[0]
    assert contents(copy) == before


def test_a_newer_format_is_refused_by_name(small, copy):
    newest = copy / "checkpoints/step-24.safetensors"
    newest.write_bytes(newest.read_bytes().replace(b'_format":"1"', b'_format":"2"'))
    before = contents(copy)
    assert_refused(convoy(*train_line(small, copy, LINE)), newest, "format 2")
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("file", "skip"),
    [("metrics", 1), (".step-8", 0), (".step-16", 1), (".best", 0), (".step-24", 0), (".model", 0)],
)
def test_a_kill_inside_a_save_loses_nothing(small, whole, tmp_path, file, skip):
    kill = fault("fsync", f"/{file}.", skip=skip, signal=signal.SIGKILL)
    assert convoy(*train_line(small, tmp_path, LINE), env=kill).returncode == -signal.SIGKILL
    with (tmp_path / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"event": "step", "st')
    train(small, tmp_path, LINE)
    assert_same_run(tmp_path, whole)


def test_a_failed_write_harms_no_earlier_file(small, copy):
    before = contents(copy)
    line = [CONVOY, *train_line(small, copy, f"{LINE} --epochs 5 --keep-last 1")]
    result = run(["prlimit", "--fsize=100000", *line])
    assert result.returncode == 1
    assert "step-32" in errors(result)[0]
    assert "File too large" in errors(result)[0]
    changed = {path.name for path, raw in contents(copy).items() if before.get(path) != raw}
    assert {name for name in changed if "safetensors" in name} == set()
    assert before.keys() <= contents(copy).keys()
    assert saved_steps(copy) == [8, 16, 24]


def test_a_run_goes_on_once_a_full_disk_has_room(small, whole, tmp_path):
    unshare = can_unshare("--mount") or pytest.skip("needs a mount namespace for a small disk")
    (tmp_path / "disk").mkdir()
    line = shlex.join(map(str, [CONVOY, *train_line(small, tmp_path / "disk/run", LINE)]))
    # There is room for one checkpoint and the best weights.
    script = f"""cd {tmp_path} && mount -t tmpfs -o size=20000k none disk || exit
        head -c 18500k /dev/zero >disk/filler
        {line}; echo "status $?"; ls -A disk/run/checkpoints
        rm disk/filler && {line} >/dev/null && cp -r disk/run run"""
    result = succeed(run([*unshare, "sh", "-c", script]))
    assert result.stdout.split() == ["status", "1", "step-8.safetensors"]
    (message,) = errors(result)
    assert "No space left on device" in message
    assert_same_run(tmp_path / "run", whole)


def test_weights_that_are_not_finite_are_never_saved(small, tmp_path):
    options = "--global-batch 30 --lr 3e38 --weight-decay 1e30 --checkpoint-every 1"
    result = convoy(*train_line(small, tmp_path, options))
    assert result.returncode == 1
    assert "was not saved" in errors(result)[0]
    assert not list(tmp_path.rglob("*.safetensors"))


def test_short_epochs_do_not_wait_for_a_slow_write_and_lose_no_best_weights(carved, tmp_path):
    """The first write outlasts all the epochs."""
    line = "--global-batch 30 --epochs 12 --keep-last 99"
    whole = train(carved, tmp_path / "whole", line)
    slow = fault("fsync", ".step-6.", seconds=5)
    ours = train(carved, tmp_path / "run", line, env=slow)
    assert_same_run(ours.folder, whole)
    best = max(record["step"] for record in whole.evals[:-1] if record["best"])
    assert saved_steps(ours.folder) == sorted({6, best, 72})
    kept = train(carved, tmp_path / "kept", f"{line} --keep-every 4epochs", env=slow)
    assert {24, 48} <= set(saved_steps(kept.folder))
