"""MPICH's real mpirun, and the variables of launchers that are not at hand."""

import contextlib
import shutil

import pytest
from harness import (
    CONVOY,
    SHORT,
    assert_refused,
    convoy,
    free_port,
    in_background,
    run,
    succeed,
    train_line,
)

needs_mpich = pytest.mark.skipif(
    not shutil.which("mpirun.mpich"), reason="needs MPICH: scripts/install-packages test"
)


def run_together(line, variables):
    with contextlib.ExitStack() as stack:
        jobs = [
            stack.enter_context(in_background([CONVOY, *line, "--timeout", 60], env))
            for env in variables
        ]
        return "".join(succeed(job.finish()).stderr for job in jobs)


@needs_mpich
@pytest.mark.parametrize("options", ["", "-launcher fork -hosts localhost:2,127.0.0.1:1"])
def test_mpichs_mpirun_forms_one_world(small, tmp_path, assert_one_world, options):
    line = ["mpirun.mpich", *options.split(), "-np", 3, CONVOY, *train_line(small, tmp_path, SHORT)]
    assert_one_world(succeed(run(line)).stderr, tmp_path, 3)


@needs_mpich
def test_a_command_without_a_folder_meets_too(small, tmp_path):
    line = ["mpirun.mpich", "-np", 2, CONVOY, "pack", small.parent / "source", tmp_path / "out"]
    assert succeed(run(line, {"HOME": tmp_path})).stdout.count("now holds") == 1


@needs_mpich
@pytest.mark.parametrize("start", ["srun -K --mpi=pmi2", "salloc mpirun.mpich"])
def test_pmi2_and_hydra_form_one_world_on_slurm(slurm, small, tmp_path, assert_one_world, start):
    first, *rest = start.split()
    line = [*rest, CONVOY, *train_line(small, tmp_path, SHORT)]
    result = succeed(slurm(f"{first} --nodes=2 --ntasks-per-node=2", *line))
    assert_one_world(result.stderr, tmp_path, 4)


def test_rank_0_need_not_be_on_the_steps_first_node(small, tmp_path, assert_one_world):
    step = {"JOB_ID": free_port(), "STEP_NUM_TASKS": 2, "STEP_NUM_NODES": 2, "LOCALID": 0}
    step |= {"STEP_NODELIST": "127.0.0.1,127.0.0.2"}
    ranks = [
        {f"SLURM_{name}": value for name, value in (step | {"PROCID": rank}).items()}
        | {"SLURMD_NODENAME": f"127.0.0.{2 - rank}"}
        for rank in range(2)
    ]
    assert_one_world(run_together(train_line(small, tmp_path, SHORT), ranks), tmp_path, 2)


@pytest.mark.parametrize("operator", ["TrainJob", "PyTorchJob"])
def test_kubeflows_pods_start_their_processes(small, tmp_path, assert_one_world, operator):
    master = {"MASTER_ADDR": "localhost", "MASTER_PORT": free_port()}
    pods = []
    for pod in range(2):
        own = master | {"NNODES": 2, "NODE_RANK": pod, "NPROC_PER_NODE": 2}
        older = master | {"RANK": pod, "WORLD_SIZE": 4} if operator == "PyTorchJob" else {}
        pods.append(older | {f"PET_{name}": value for name, value in own.items()})
    assert_one_world(run_together(train_line(small, tmp_path, SHORT), pods), tmp_path, 4)


def test_pals_forms_one_world(small, tmp_path, assert_one_world):
    job = {"PALS_APID": tmp_path, "PALS_LOCAL_SIZE": 2, "PMI_SIZE": 2}
    ranks = [job | {"PALS_RANKID": rank, "PALS_LOCAL_RANKID": rank} for rank in range(2)]
    assert_one_world(run_together(train_line(small, tmp_path, SHORT), ranks), tmp_path, 2)


def test_a_part_of_a_larger_job_trains_alone_only_when_told(small, tmp_path, assert_one_world):
    line, env = train_line(small, tmp_path, SHORT), {"JSM_NAMESPACE_SIZE": 4}
    assert_refused(convoy(*line, env=env), "jsrun", "--launcher none")
    succeed(convoy("inspect", small, env=env))
    assert_one_world(succeed(convoy(*line, "--launcher", "none", env=env)).stderr, tmp_path, 1)
