"""Faults of storage, damaged copies, slow starts, and what `convoy triage` makes of a job's end."""

import errno
import os
import shutil
import signal

import h5py
import pytest
from harness import (
    CONVOY,
    assert_refused,
    assert_same_run,
    convoy,
    errors,
    fault,
    in_background,
    make_images,
    run,
    saved_steps,
    succeed,
    train,
    train_line,
    wait_for,
    write_photos,
)

LINE = "--global-batch 30 --epochs 3 --threads 1"
JOB = {"SLURM_JOB_ID": 7, "SLURMD_NODENAME": "node3"}


@pytest.fixture(scope="module")
def whole(small, tmp_path_factory):
    return train(small, tmp_path_factory.mktemp("whole"), LINE)


def triage(line, status):
    answer = succeed(convoy("triage", "--status", status, *line[1:], env=JOB)).stdout
    return dict(row.split(" ", 1) for row in answer.splitlines())


def overwrite(path, offset, data=b"XXXX"):
    with path.open("r+b") as file:
        file.seek(offset, 0 if offset >= 0 else 2)
        file.write(data)


@pytest.mark.parametrize(
    ("call", "file", "skip", "code"),
    [
        ("pread", "train-", 0, errno.EIO),
        ("pread", "train-", 5, errno.ESHUTDOWN),
        ("pread", "train-", 300, errno.ESTALE),
        ("pread", "train-", 3, errno.ENODEV),
        ("pread", "train-", 300, errno.EACCES),
        ("pread", "step-", 0, errno.ETIMEDOUT),
        ("fsync", "step-", 0, errno.EIO),
    ],
)
def test_a_passing_fault_costs_nothing(small, whole, tmp_path, call, file, skip, code):
    line = train_line(small, tmp_path / "run", LINE)
    succeed(convoy(*line, "--max-steps", 8))
    env = fault(call, file, skip=skip, times=2, errno=code, log=tmp_path / "log")
    assert "damaged" not in succeed(convoy(*line, env=env)).stderr
    assert len((tmp_path / "log").read_text().splitlines()) == 2
    assert_same_run(tmp_path / "run", whole)


def test_a_fault_is_no_bad_file_for_pack_to_skip(tmp_path):
    line = ["pack", write_photos(tmp_path / "photos"), tmp_path / "out", "--skip-bad"]
    assert "24 train" in succeed(convoy(*line, env=fault("pread", "3.pgm", errno=errno.EIO))).stdout


def test_a_lasting_fault_is_requeued_without_its_node(small, whole, tmp_path):
    line = train_line(small, tmp_path, LINE)
    result = convoy(*line, env=JOB | fault("pread", "train-", skip=400, times=1e9, errno=errno.EIO))
    assert result.returncode == 1
    assert "this node's file systems" in errors(result)[0]
    answer = triage(line, 1)
    assert (answer["verdict"], answer["exclude"]) == ("requeue", "node3")
    succeed(convoy(*line, env=JOB))
    assert_same_run(tmp_path, whole)
    assert triage(line, 1)["verdict"] == "done"
    assert triage([*line, "--epochs", 9], 1)["verdict"] == "requeue"


def test_data_that_only_a_restart_cannot_find_is_the_nodes_fault(tmp_path):
    line = train_line(tmp_path / "unmounted", tmp_path / "run")
    assert convoy(*line, env=JOB).returncode == 2
    assert convoy(*line, env=JOB | {"SLURM_RESTART_COUNT": 1}).returncode == 1


def test_a_last_step_that_ruins_the_weights_is_a_failure(small, tmp_path):
    result = convoy(*train_line(small, tmp_path, "--lr 1e30 --max-steps 1"))
    assert result.returncode == 1
    assert "diverged" in errors(result)[0]


def test_a_diverged_run_is_not_requeued_and_saves_no_more(small, tmp_path):
    (tmp_path / "a.toml").write_text(f'out = "{tmp_path}/run"\nlr = 1e30\nbatch-size = 80')
    line = ["train", "--data", small, "--model", "simple-cnn", "--config", tmp_path / "a.toml"]
    assert convoy(*line, env=JOB).returncode == 1
    assert saved_steps(tmp_path / "run") == []
    assert "diverged" in triage(line, 1)["reason"]
    assert triage(line, 137)["verdict"] == "stop"


def test_bad_input_is_not_requeued_when_the_launcher_hides_its_status(small, tmp_path):
    data = shutil.copytree(small, tmp_path / "data")
    line = train_line(data, tmp_path / "run", f"{LINE} --epochs 9999")
    with in_background([CONVOY, *line], JOB) as job:
        wait_for(lambda: saved_steps(tmp_path / "run"))
        overwrite(data / "train-00000.h5", -500)
        assert job.finish().returncode == 2
    assert triage(line, 137)["verdict"] == "stop"


def test_attempts_without_a_new_checkpoint_are_counted(small, tmp_path):
    line = train_line(small, tmp_path, f"{LINE} --epochs 9999")
    assert [triage(line, 137)["verdict"] for _ in range(2)] == ["requeue"] * 2
    stop = fault("pread", "train-", after=tmp_path / "ranks", skip=200, signal=signal.SIGTERM)
    assert convoy(*line, env=JOB | stop).returncode == 75
    assert [triage(line, 75)["verdict"] for _ in range(4)] == ["requeue"] * 3 + ["stop"]


@pytest.mark.parametrize("offset", [0, 12, 40, -9])
def test_any_damage_to_the_newest_checkpoint_is_passed_over(small, whole, tmp_path, offset):
    train(small, tmp_path, f"{LINE} --max-steps 12")
    overwrite(tmp_path / "checkpoints/step-12.safetensors", offset, b"X")
    assert_same_run(train(small, tmp_path, LINE).folder, whole)


def test_a_job_that_was_killed_before_its_report_gets_one(small, whole, tmp_path):
    out = shutil.copytree(whole.folder, tmp_path / "run")
    (out / "report.html").unlink()
    train(small, out, LINE)
    assert "finished" in (out / "report.html").read_text()


@pytest.mark.parametrize("offset", [900, -500])
def test_a_damaged_staged_copy_is_made_again(small, whole, tmp_path, offset):
    options = f"{LINE} --stage-to {tmp_path}/disk"
    train(small, tmp_path / "first", f"{options} --max-steps 1")
    (copy,) = tmp_path.glob("disk/*/train-00000.h5")
    overwrite(copy, offset)
    assert_same_run(train(small, tmp_path / "run", options).folder, whole)
    assert copy.read_bytes() == (small / copy.name).read_bytes()


def test_a_staged_copy_that_is_damaged_under_a_job_is_passed_over(small, whole, tmp_path):
    pause = fault("pread", "train-", after=tmp_path / "run/ranks", skip=20, signal=signal.SIGSTOP)
    line = train_line(small, tmp_path / "run", f"{LINE} --stage-to {tmp_path}/disk")
    with in_background([CONVOY, *line], pause) as job:
        os.waitpid(job.pid, os.WUNTRACED)
        (copy,) = tmp_path.glob("disk/*/train-00000.h5")
        overwrite(copy, -5000, bytes(4000))
        job.send_signal(signal.SIGCONT)
        succeed(job.finish())
    assert_same_run(tmp_path / "run", whole)
    assert not copy.exists()


@pytest.mark.parametrize(
    "damage", [lambda path: os.truncate(path, 5000), lambda path: overwrite(path, -500)]
)
def test_a_damaged_cache_is_packed_again(small, whole, tmp_path, damage):
    source, options = small.parent / "source", f"{LINE} --data-cache {tmp_path}/cache"
    train(source, tmp_path / "run", f"{options} --max-steps 8")
    damage(*tmp_path.glob("cache/*/train-00000.h5"))
    assert_same_run(train(source, tmp_path / "run", options).folder, whole)


def test_a_new_run_sees_changes_to_a_tables_images(tmp_path):
    write_photos(tmp_path / "photos")
    rows = [f"photos/{name}/{index}.pgm,{name}" for name in "abc" for index in range(8)]
    (tmp_path / "t.csv").write_text("\n".join(["path,label", *rows]))
    options = f"--max-steps 2 --data-cache {tmp_path}/cache"
    first = train(tmp_path / "t.csv", tmp_path / "first", options)
    write_photos(tmp_path / "photos", seed=1)
    assert train(tmp_path / "t.csv", tmp_path / "second", options).losses != first.losses


def test_a_run_that_goes_on_does_not_look_through_its_source(tmp_path):
    photos = write_photos(tmp_path / "photos")
    line = train_line(photos, tmp_path / "run", f"--epochs 2 --data-cache {tmp_path}/cache")
    stop = fault("pread", "train-", after=tmp_path / "run/ranks", signal=signal.SIGTERM)
    assert convoy(*line, env=stop).returncode == 75
    photos.rename(tmp_path / "elsewhere")
    succeed(convoy(*line))


def test_a_run_may_lie_inside_its_source_but_not_be_it(tmp_path):
    photos = write_photos(tmp_path / "photos")
    for epochs in (1, 2, 3):
        train(photos, photos / "run", f"--epochs {epochs} --data-cache {tmp_path}/cache")
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert_refused(convoy(*train_line(photos, photos)), "is an input")


def write_shard(path, samples):
    with h5py.File(path, "w") as file:
        file.attrs["convoy_format"] = 1
        file["images"], file["labels"] = (
            part[:samples] for part in make_images(2, (8, 8, 1), 2, 0)
        )
        file["classes"] = ["a", "b"]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """600 shards of two samples."""
    folder = tmp_path_factory.mktemp("many")
    write_shard(folder / "train-00000.h5", 2)
    for number in range(1, 600):
        shutil.copy(folder / "train-00000.h5", folder / f"train-{number:05}.h5")
    return folder


def test_opening_shards_is_progress_and_heeds_term(many, tmp_path):
    line, log = train_line(many, tmp_path / "run", "--max-steps 1 --timeout 2"), tmp_path / "log"
    slow = fault("pread", "train-", times=1e9, seconds=0.01, log=log)
    with in_background([CONVOY, *line], slow) as job:
        wait_for(lambda: job.poll() or (log.exists() and len(log.read_text().splitlines()) > 400))
        job.terminate()
        result = job.finish()
    assert (result.returncode, errors(result)) == (75, [])


def test_reading_a_sample_opens_no_file(many, tmp_path):
    data = shutil.copytree(many, tmp_path / "data")
    pause = fault("pread", "train-", after=tmp_path / "run/ranks", signal=signal.SIGSTOP)
    limited = ["sh", "-c", 'ulimit -Sn 128; exec "$@"', "sh", CONVOY]
    with in_background([*limited, *train_line(data, tmp_path / "run", "--epochs 1")], pause) as job:
        os.waitpid(job.pid, os.WUNTRACED)
        shutil.rmtree(data)
        job.send_signal(signal.SIGCONT)
        succeed(job.finish())
    line = train_line(many, tmp_path / "few", "--max-steps 1")
    result = succeed(run(["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", CONVOY, *line]))
    assert "ulimit -Hn" in result.stderr


def test_term_ends_a_start_that_is_stuck_on_storage(small, tmp_path):
    stuck = fault("pread", "train-", signal=signal.SIGTERM, seconds=1000)
    assert convoy(*train_line(small, tmp_path), env=stuck).returncode == 75


def test_an_empty_shard_is_called_so(tmp_path):
    write_shard(tmp_path / "train-00000.h5", 2)
    write_shard(tmp_path / "train-00001.h5", 0)
    assert_refused(convoy("inspect", tmp_path), "train-00001.h5 is empty")
