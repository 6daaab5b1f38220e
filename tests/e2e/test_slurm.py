"""Jobs on a real two-node Slurm with PMIx. Its GPUs are pretend, so they train on the CPU."""

import os
import re
import shlex

import pytest
from harness import (
    REPORT_STATUS,
    Run,
    assert_all_ranks_fail,
    succeed,
    train,
    train_line,
)

SHORT = "--device cpu --global-batch 30 --max-steps 6"


@pytest.fixture(scope="module")
def alone(small, tmp_path_factory):
    return train(small, tmp_path_factory.mktemp("alone"), SHORT)


def test_the_main_job_reaches_85_percent_in_an_epoch(slurm, fashion, tmp_path):
    options = "--device cpu --optimizer adam --lr 0.001 --global-batch 128 --epochs 1"
    line = train_line(fashion, tmp_path, options)
    result = succeed(slurm("srun -K --ntasks=4 --gpus-per-task=1 convoy", *line))
    (evaluation,) = Run(tmp_path).evals
    assert evaluation["samples"] == 10000
    assert evaluation["top1"] >= 85
    assert len(result.stdout.splitlines()) == 1
    # More threads than cores would make the ranks crawl.
    threads = int(re.search(r"ranks  4 on cpu \(\w+, (\d+) thread", result.stderr)[1])
    assert threads <= max(len(os.sched_getaffinity(0)) // 4, 1)


@pytest.mark.parametrize(
    ("launch", "ranks"),
    [
        ("srun -K --nodes=2 --ntasks=3 --gpus-per-task=1", 3),
        ("srun --mpi=none --ntasks=1", 1),
        ("salloc --ntasks=4 srun --ntasks=2", 2),
        ("salloc --ntasks=4", 1),
        ("salloc --nodes=2 --ntasks=2 mpirun --allow-run-as-root --bind-to none", 2),
    ],
)
def test_a_launch_forms_one_world(slurm, small, alone, tmp_path, launch, ranks):
    result = succeed(slurm(launch, "convoy", *train_line(small, tmp_path, SHORT)))
    assert re.findall(r"ranks  (\d+)", result.stderr) == [str(ranks)]
    assert Run(tmp_path).losses == pytest.approx(alone.losses, abs=1e-4)


def test_a_batch_script_runs_its_srun(slurm, small, alone, tmp_path):
    line = shlex.join(map(str, train_line(small, tmp_path / "run", SHORT)))
    sbatch = f"sbatch --wait --ntasks=2 --gpus-per-task=1 --output={tmp_path}/log --wrap"
    succeed(slurm(sbatch, f"srun -K convoy {line}"))
    assert "ranks  2" in (tmp_path / "log").read_text()
    assert Run(tmp_path / "run").losses == pytest.approx(alone.losses, abs=1e-4)


@pytest.mark.parametrize(
    ("srun", "options", "words"),
    [
        ("--mpi=none", SHORT, "add --mpi=pmix"),
        ("--mpi=pmi2", SHORT, "add --mpi=pmix"),
        ("--mpi=pmix", "--epoch 1", "unknown option"),
    ],
)
def test_a_bad_launch_gets_one_message(slurm, small, tmp_path, srun, options, words):
    launch = f"srun -K --ntasks=4 --gpus-per-task=1 {srun}"
    line = ["convoy", *train_line(small, tmp_path, options)]
    assert_all_ranks_fail(slurm(launch, *REPORT_STATUS, *line), 4, words)
    killed = slurm(launch, *line)
    assert killed.returncode != 0
    assert killed.stderr.count(words) == 1


def test_granted_gpus_that_do_not_open_are_no_reason_to_use_the_cpu(slurm, small, tmp_path):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("the pretend GPUs' numbers would open real ones")
    line = [*REPORT_STATUS, "convoy", *train_line(small, tmp_path)]
    assert_all_ranks_fail(slurm("srun -K --ntasks=4 --gpus-per-task=1", *line), 4, "granted a GPU")
