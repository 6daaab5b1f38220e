"""The job scripts on a real Slurm: signals, requeueing and cancelling."""

import errno
import os
import shutil
import statistics

import pytest
from harness import (
    CONVOY,
    ROOT,
    Run,
    assert_same_run,
    fault,
    run,
    saved_steps,
    succeed,
    train,
    train_line,
    wait_for,
)

LINE = "--device cpu --threads 1 --global-batch 30 --epochs 30 --augment crop-flip"


def write_script(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines]))
    path.chmod(0o755)
    return path


class Batch:
    def __init__(self, slurm, folder, script, arguments, sbatch="", env=None):
        self.slurm, self.folder = slurm, folder
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        line = ["sbatch", "--parsable", f"--chdir={folder}", *sbatch.split(), script, *arguments]
        self.id = succeed(slurm("env", *variables, *line)).stdout.strip()

    @property
    def log(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("convoy-*.log")))

    def wait_to_train(self, attempt):
        wait_for(
            lambda: self.log.count("img/s") >= attempt and self.log.count("ranks  ") >= attempt
        )

    def wait_to_end(self):
        """Returns its state, as scontrol shows it."""
        wait_for(lambda: not succeed(self.slurm("squeue -h -j", self.id)).stdout)
        return succeed(self.slurm("scontrol show job", self.id)).stdout


@pytest.fixture
def submit(slurm, small, tmp_path):
    """Rank 0's loader is slow for as long as the file `slow` exists."""
    (tmp_path / "slow").touch()
    slow = fault("pread", "train-", after=tmp_path / "slow", skip=200, times=1e9, seconds=0.03)

    def submit(options="", script="train.sbatch", sbatch="", env=slow):
        arguments = train_line(small, tmp_path / "run", f"{LINE} --log-every 999 {options}")[1:]
        return Batch(slurm, tmp_path, ROOT / "slurm" / script, arguments, sbatch, env)

    return submit


@pytest.fixture(scope="module")
def whole(small, tmp_path_factory):
    return train(small, tmp_path_factory.mktemp("whole"), LINE, ranks=4)


def test_a_job_finishes_across_a_signal_and_a_requeue(slurm, submit, whole, tmp_path):
    job = submit()
    job.wait_to_train(1)
    succeed(slurm("scancel --signal=USR1", job.id))
    job.wait_to_train(2)
    succeed(slurm("scontrol requeue", job.id))
    wait_for(lambda: job.log.count("stopped at step") == 2)
    (tmp_path / "slow").unlink()
    state = job.wait_to_end()
    assert "JobState=COMPLETED" in state
    assert "Restarts=2" in state
    for words in ("received SIGUSR1", "received SIGTERM", "attempt 1", "attempt 3", ": done"):
        assert words in job.log
    assert job.log.count("75 is no failure") == job.log.count("Slurm has requeued") == 1
    assert_same_run(tmp_path / "run", whole)


def test_a_cancelled_job_saves_and_is_not_requeued(slurm, submit, tmp_path):
    job = submit("--global-batch 8", "train-nodes.sbatch", "--export=ALL,SLURM_MPI_TYPE=none")
    job.wait_to_train(1)
    succeed(slurm("scancel", job.id))
    state = job.wait_to_end()
    assert "JobState=CANCELLED" in state
    assert "Restarts=0" in state
    assert "ranks  8" in job.log
    assert "submit it again" in job.log
    assert saved_steps(tmp_path / "run")[-1] == len(Run(tmp_path / "run").steps) > 0


def test_slurm_warns_the_job_ahead_of_its_time_limit(slurm, submit):
    """Slurm warns only once, so the limit must not be near before the tasks have started."""
    job = submit("--epochs 999")
    job.wait_to_train(1)
    succeed(slurm("scontrol update TimeLimit=2", f"JobId={job.id}"))
    wait_for(lambda: "Restarts=1" in slurm("scontrol show job", job.id).stdout)
    succeed(slurm("scancel", job.id))
    job.wait_to_end()
    assert "received SIGUSR1" in job.log


def test_a_killed_rank_costs_a_restart(slurm, submit, whole, tmp_path):
    (tmp_path / "armed").touch()
    job = submit(env=fault("pread", "train-", rank=2, after=tmp_path / "armed", skip=250, signal=9))
    wait_for(lambda: "requeueing" in job.log)
    (tmp_path / "armed").unlink()
    assert "JobState=COMPLETED" in job.wait_to_end()
    assert "resume after step" in job.log
    assert_same_run(tmp_path / "run", whole)


def test_restarts_without_progress_are_bounded(submit):
    job = submit(env=fault("pread", "train-", signal=9) | {"CONVOY_MAX_STALLS": 2})
    state = job.wait_to_end()
    assert "JobState=FAILED" in state
    assert "Restarts=1" in state
    assert "2 attempts in a row made no progress" in job.log


def test_bad_input_is_not_requeued_even_by_a_copy_of_the_script(submit, tmp_path):
    job = submit("--lr fast", shutil.copy(ROOT / "slurm/train.sbatch", tmp_path))
    state = job.wait_to_end()
    assert "ExitCode=2:0" in state
    assert "Restarts=0" in state
    assert job.log.count("--lr is 'fast'") == 1


def test_a_script_finds_its_helper_beside_itself(submit):
    job = submit("--epochs 1", env={"PATH": "/usr/bin:/bin", "CONVOY_PROGRAM": CONVOY})
    assert "JobState=COMPLETED" in job.wait_to_end(), job.log


def test_an_installed_script_finds_the_program_off_the_path(submit, tmp_path):
    succeed(run(["cmake", "--install", CONVOY.parent, "--prefix", tmp_path / "prefix"]))
    script = tmp_path / "prefix/share/convoy/slurm/train.sbatch"
    job = submit("--epochs 1", script, env={"PATH": "/usr/bin:/bin"})
    assert "JobState=COMPLETED" in job.wait_to_end(), job.log


def test_a_missing_program_is_not_called_bad_input(submit):
    job = submit(env={"CONVOY_PROGRAM": "/absent/convoy"})
    assert "Restarts=0" in job.wait_to_end()
    (line,) = job.log.splitlines()
    assert "CONVOY_PROGRAM is '/absent/convoy'" in line


def test_a_sweep_runs_a_line_in_each_folder(slurm, small, tmp_path):
    lines = '\ufeff# rates\r\n--lr 0.5\r\n\r\n--lr 0.25 --schedule step --milestones "0.5 1"'
    (tmp_path / "sweep.txt").write_bytes(lines.encode())
    common = ["--data", small, "--model", "simple-cnn", "--device", "cpu", "--lr", 1, "--epochs", 1]
    script = ROOT / "slurm/sweep.sbatch"
    job = Batch(slurm, tmp_path, script, ["sweep.txt", "my runs", *common], "--array=1-3")
    job.wait_to_end()
    assert [Run(tmp_path / "my runs" / task).steps[0]["lr"] for task in "12"] == [0.5, 0.25]
    assert "--array=1-2" in job.log


def test_an_array_packs_in_parts_across_a_requeue(slurm, small, tmp_path):
    (tmp_path / "slow").touch()
    slow = fault("fsync", "1-of-3/journal", after=tmp_path / "slow", seconds=1000, log="stalled")
    arguments = [small.parent / "source", "my shards", "--shuffle"]
    job = Batch(slurm, tmp_path, ROOT / "slurm/pack.sbatch", arguments, "--array=0-2", slow)
    wait_for((tmp_path / "stalled").exists)
    (tmp_path / "slow").unlink()
    succeed(slurm("scancel --batch --signal=USR1", f"{job.id}_1"))
    assert job.wait_to_end().count("JobState=COMPLETED") == 3, job.log
    assert "going on after" in job.log
    assert "my shards now holds 240 train and 50 val images" in job.log
    train(tmp_path / "my shards", tmp_path / "run", "--shuffle blocks --max-steps 1")


def test_a_script_starts_when_scontrol_shows_a_large_array(tmp_path):
    """For the task that has the array's own id, Slurm shows every task."""
    script = ROOT / "slurm/sweep.sbatch"
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\nseq -f '   Command={script} %g' 20000")
    (tmp_path / "scontrol").chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "SLURM_JOB_ID": 1}
    assert "give a readable FILE" in run([script], env).stderr


def test_the_scaling_sweep_prints_time_and_efficiency_by_node_count(slurm, small, tmp_path):
    arguments = [tmp_path / "sweep", "--data", small, "--model", "simple-cnn", "--device", "cpu"]
    batch = Batch(slurm, tmp_path, ROOT / "slurm/scaling.sbatch", [*arguments, "--batch-size", 4])
    assert "JobState=COMPLETED" in batch.wait_to_end(), batch.log
    rows = [line.split() for line in batch.log.split("efficiency\n")[1].splitlines()]
    steps = {n: Run(tmp_path / f"sweep/{n}").steps for n in (1, 2)}
    rates = {n: statistics.median(step["images_per_s"] for step in steps[n]) for n in steps}
    times = [16 * n * len(steps[n]) / 2 / rates[n] for n in steps]
    assert [row[0] for row in rows] == ["1", "2"]
    assert [float(row[1]) for row in rows] == pytest.approx(times, abs=0.01)
    assert float(rows[1][2].rstrip("%")) == pytest.approx(50 * rates[2] / rates[1], abs=0.6)


@pytest.mark.parametrize("env", [{}, {"PYXIS_CONTAINER_NAME": "so that a step has to be asked"}])
def test_a_diverged_run_is_not_requeued(submit, env):
    job = submit("--lr 1e30", env=env)
    assert "Restarts=0" in job.wait_to_end()
    assert "not requeued: the run has diverged" in job.log


@pytest.fixture
def sick_node(tmp_path):
    """Variables with which rank 1's reads fail for good, if it runs on node1."""
    env = fault("pread", "train-", rank=1, times=1e9, errno=errno.EIO)
    preload = f"[ $SLURMD_NODENAME = node1 ] && export LD_PRELOAD={env.pop('LD_PRELOAD')}"
    return env | {"CONVOY_PROGRAM": write_script(tmp_path / "sick", preload, 'exec convoy "$@"')}


def test_a_sick_node_is_left_out(submit, whole, sick_node, tmp_path):
    job = submit(env=sick_node)
    state = job.wait_to_end()
    for words in ("JobState=COMPLETED", "Restarts=1", "ExcNodeList=node1", "mem=192G"):
        assert words in state, job.log
    assert_same_run(tmp_path / "run", whole)


def test_a_sick_node_stays_if_no_other_can_take_its_place(slurm, submit, sick_node):
    job = submit(script="train-nodes.sbatch", env=sick_node)
    wait_for(lambda: "attempt 2" in job.log)
    succeed(slurm("scancel", job.id))
    assert "ExcNodeList=(null)" in job.wait_to_end()
    assert "no other node can take the place of node1" in job.log


def test_a_job_outlasts_a_controller_that_fails_two_calls_in_three(submit, whole, tmp_path):
    flaky = write_script(
        tmp_path / "bin/scontrol",
        f"echo >>{tmp_path}/calls; [ $(($(wc -l <{tmp_path}/calls) % 3)) = 0 ] || exit 1",
        f'exec {shutil.which("scontrol")} "$@"',
    )
    stop = fault("pread", "train-", after=tmp_path / "slow", skip=250, signal=10)
    env = {"PATH": f"{flaky.parent}:/usr/bin:/bin", "CONVOY_PROGRAM": CONVOY}
    job = submit(env=stop | env | {"CONVOY_SRUN_OPTIONS": "--label --job-name 'my step'"})
    wait_for(lambda: "requeueing" in job.log)
    (tmp_path / "slow").unlink()
    assert "JobState=COMPLETED" in job.wait_to_end(), job.log
    assert "0: resume after step" in job.log
    assert_same_run(tmp_path / "run", whole)


def test_a_cancelled_job_is_not_revived_while_the_controller_is_silent(slurm, submit, tmp_path):
    mute = write_script(
        tmp_path / "bin/scontrol",
        '[ "$1" = show ] && exit 1',
        f'exec {shutil.which("scontrol")} "$@"',
    )
    job = submit(
        "--epochs 9999", env={"PATH": f"{mute.parent}:{CONVOY.parent}:{os.environ['PATH']}"}
    )
    job.wait_to_train(1)
    succeed(slurm("scancel", job.id))
    assert "Restarts=0" in job.wait_to_end()
    assert "requeueing" not in job.log


def test_a_sweep_of_forty_loses_no_task(slurm, small, tmp_path):
    (tmp_path / "sweep.txt").write_text("".join(f"--seed {seed}\n" for seed in range(40)))
    common = "--model simple-cnn --device cpu --threads 1 --max-steps 1"
    arguments = ["sweep.txt", "runs", "--data", small, *common.split()]
    env = {"PATH": "/usr/bin:/bin", "CONVOY_PROGRAM": CONVOY}
    job = Batch(slurm, tmp_path, ROOT / "slurm/sweep.sbatch", arguments, "--array=1-40", env)
    assert job.wait_to_end().count("JobState=COMPLETED") == 40
    assert len({Run(tmp_path / f"runs/{task}").losses[0] for task in range(1, 41)}) == 40


def test_a_script_starts_when_the_controller_never_answers(tmp_path):
    """Here every wait is a hundred times shorter."""
    write_script(tmp_path / "scontrol", "exec /bin/sleep 1000")
    write_script(tmp_path / "sleep", "exit 0")
    write_script(tmp_path / "timeout", "shift 3", 'exec /usr/bin/timeout 0.1 "$@"')
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "SLURM_JOB_ID": 1, "SLURM_SUBMIT_DIR": ROOT}
    copy = shutil.copy(ROOT / "slurm/train.sbatch", tmp_path)
    assert "CONVOY_PROGRAM is 'absent'" in run([copy], env | {"CONVOY_PROGRAM": "absent"}).stderr
