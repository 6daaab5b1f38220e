"""No command destroys a file, and no two jobs write to one folder."""

import contextlib
import os
import shutil
import signal

import numpy as np
import pytest
from harness import (
    CONVOY,
    assert_refused,
    contents,
    convoy,
    errors,
    fault,
    in_background,
    saved_steps,
    succeed,
    train,
    train_line,
    wait_for,
    write_photos,
)

ENDLESS = "--batch-size 32 --epochs 99999 --threads 1"
LOCAL_LOCKS = fault("flock", "")
SAVE = "eval --data @/data --weights @/run --save @"


@pytest.fixture(scope="module")
def folder(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    train(shutil.copytree(small, folder / "data"), folder / "run", "--max-steps 1")
    write_photos(folder / "photos")
    np.savez(folder / "a.npz", x_train=np.zeros((6, 12, 10), "u1"), y_train=np.arange(6))
    (folder / "notes.h5").write_text("mine")
    (folder / "page.html").write_text("<!DOCTYPE html><p>mine")
    (folder / "link.h5").symlink_to(folder / "run/model.safetensors")
    os.link(folder / "data/val-00000.h5", folder / "twin.h5")
    os.mkfifo(folder / "pipe")
    return folder


@pytest.mark.parametrize(
    "line",
    [
        *(f"{SAVE}/run/{name}.safetensors" for name in ("model", "best")),
        *(f"{SAVE}/data/{split}-00000.h5" for split in ("val", "test")),
        *(f"{SAVE}/{name}" for name in ("notes.h5", "link.h5", "twin.h5", "photos", "pipe")),
        "eval --data @/a.npz --split train --weights @/run --save @/a.npz",
        "predict --weights @/run @/photos --save @/photos/a/0.pgm",
        *(f"report @/run --html @/run/{name}" for name in ("metrics.jsonl", ".lock")),
        "report @/run --html @/run/checkpoints/step-1.safetensors",
        "report @/run --html @/page.html",
    ],
)
def test_an_input_or_a_file_of_another_kind_is_not_overwritten(folder, tmp_path, line):
    before = contents(folder)
    result = convoy(*line.replace("@", str(folder)).split(), env={"HOME": tmp_path})
    assert result.returncode == 2
    assert "another" in errors(result)[0]
    assert contents(folder) == before


def test_an_earlier_output_is_replaced_unless_it_is_protected(folder, tmp_path):
    for *line, target in [
        ["eval", "--data", folder / "data", "--weights", folder / "run", "--save", tmp_path / "h5"],
        ["report", folder / "run", "--html", tmp_path / "html"],
    ]:
        target.touch()
        for _ in range(2):
            succeed(convoy(*line, target))
        target.chmod(0o444)
        assert_refused(convoy(*line, target), "write-protected")


@pytest.mark.parametrize(
    "name",
    [
        "config.toml",
        "metrics.csv",
        "metrics.jsonl",
        "jobs.jsonl",
        "evaluation.json",
        "report.html",
        "save-now",
        ".lock",
        "ranks/rank-0.log",
    ],
)
def test_a_run_does_not_start_among_someone_elses_files(small, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("# mine\n")
    assert_refused(convoy(*train_line(small, tmp_path)), name, "--out")
    assert (tmp_path / name).read_text() == "# mine\n"


def test_a_run_starts_beside_other_files_and_over_an_attempt_without_checkpoints(small, tmp_path):
    for name in ("notes.txt", ".download.partial"):
        (tmp_path / name).write_text("mine")
    first = train(small, tmp_path, "--max-steps 2")
    shutil.rmtree(tmp_path / "checkpoints")
    for path in tmp_path.glob("*.safetensors"):
        path.unlink()
    assert train(small, tmp_path, "--max-steps 2").losses == first.losses
    assert (tmp_path / ".download.partial").read_text() == "mine"


@pytest.mark.parametrize("vanish", [shutil.rmtree, lambda path: path.rename(f"{path}.old")])
def test_a_job_whose_folder_is_gone_leaves_the_next_run_alone(small, tmp_path, vanish):
    out = tmp_path / "run"
    with in_background([CONVOY, *train_line(small, out, ENDLESS)]) as old:
        wait_for(lambda: saved_steps(out))
        old.send_signal(signal.SIGSTOP)
        os.waitpid(old.pid, os.WUNTRACED)
        vanish(out)
        train(small, out, "--epochs 2 --lr 0.05")
        before = contents(out)
        old.send_signal(signal.SIGCONT)
        result = old.finish()
    assert result.returncode == 1
    assert contents(out) == before


def test_a_job_whose_folder_was_moved_is_not_started_afresh(small, tmp_path):
    line, job = train_line(small, tmp_path / "run", ENDLESS), {"SLURM_JOB_ID": 7}
    with in_background([CONVOY, *line], job) as old:
        wait_for(lambda: saved_steps(tmp_path / "run"))
        (tmp_path / "run").rename(tmp_path / "moved")
        assert old.finish().returncode == 1
    assert "verdict stop" in succeed(convoy("triage", "--status", 1, *line[1:], env=job)).stdout
    assert not (tmp_path / "run").exists()


def test_a_lock_that_holds_on_one_client_keeps_a_second_job_out(small, tmp_path):
    line = train_line(small, tmp_path, ENDLESS)
    with in_background([CONVOY, *line], LOCAL_LOCKS) as first:
        wait_for(lambda: saved_steps(tmp_path))
        assert_refused(convoy(*line, env=LOCAL_LOCKS), "in use by another job")
        first.kill()
    assert convoy(*line, "--time-limit", "0.1s", env=LOCAL_LOCKS).returncode == 75


def test_a_sweep_packs_its_source_once_under_such_locks(tmp_path):
    photos = write_photos(tmp_path / "photos", each=200)
    with contextlib.ExitStack() as stack:
        lines = [train_line(photos, tmp_path / str(task), "--max-steps 1") for task in range(6)]
        env = LOCAL_LOCKS | {"HOME": tmp_path}
        jobs = [stack.enter_context(in_background([CONVOY, *line], env)) for line in lines]
        assert sum(succeed(job.finish()).stderr.count("is packed now") for job in jobs) == 1


def test_pack_does_not_take_any_file_of_a_shards_name_for_a_damaged_one(folder, tmp_path):
    (tmp_path / "train-00000.h5").write_text("mine")
    assert_refused(convoy("pack", folder / "photos", tmp_path), "train-00000.h5")
    assert (tmp_path / "train-00000.h5").read_text() == "mine"


def test_a_link_to_a_stream_is_not_replaced(folder, tmp_path):
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    assert_refused(convoy("report", folder / "run", "--html", tmp_path / "stdout"), "no plain file")
    assert (tmp_path / "stdout").is_symlink()
