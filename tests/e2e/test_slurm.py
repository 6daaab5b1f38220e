"""Jobs on a real two-node Slurm with PMIx. Its GPUs are pretend, so they train on the CPU."""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    CONVOY,
    REPORT_STATUS,
    SHORT,
    Run,
    assert_all_ranks_fail,
    built_with_cuda,
    errors,
    succeed,
    train_line,
    wait_for,
)


def run_batch(slurm, folder, sbatch, script):
    """Returns the log."""
    line = f"sbatch {sbatch} --output={folder}/log --parsable --wrap"
    job = succeed(slurm(line, script)).stdout.strip()
    wait_for(lambda: not slurm("squeue -h -j", job).stdout)
    return (folder / "log").read_text()


def test_the_main_job_reaches_85_percent_in_an_epoch(slurm, fashion, tmp_path):
    options = "--device cpu --optimizer adam --lr 0.001 --global-batch 128 --epochs 1"
    line = train_line(fashion, tmp_path, options)
    result = succeed(slurm("srun -K --ntasks=4 --gpus-per-task=1 convoy", *line))
    (evaluation,) = Run(tmp_path).evals
    assert evaluation["samples"] == 10000
    assert evaluation["top1"] >= 85
    assert len(result.stdout.splitlines()) == 1
    # More threads than cores would make the ranks crawl.
    threads = int(re.search(r"ranks  4 on cpu \([\w-]+, (\d+) thread", result.stderr)[1])
    assert threads <= max(len(os.sched_getaffinity(0)) // 4, 1)


MPIRUN = "mpirun --allow-run-as-root --bind-to none"
# As enroot's PyTorch hook and many job scripts set them.
COPIED = "env WORLD_SIZE=4 RANK=0 MASTER_ADDR=elsewhere"


@pytest.mark.parametrize(
    ("launch", "options", "ranks"),
    [
        ("env SLURM_MPI_TYPE=none srun -K --ntasks=4 --gpus-per-task=1", "", 4),
        ("srun -K --mpi=pmi2 --nodes=2 --ntasks=4 --gpus-per-task=1 --gpu-bind=none", "", 4),
        ("srun -K --mpi=pmix --nodes=2 --ntasks=3 --gpus-per-task=1", "", 3),
        ("srun -K --mpi=none --nodes=2 --ntasks=5 --gres=gpu:4 --distribution=cyclic", "", 5),
        (f"{COPIED} srun -K --mpi=none --ntasks=4 --gres=gpu:4", "", 4),
        ("srun --mpi=none --ntasks=1", "", 1),
        ("srun --ntasks=1 --gpus-per-task=4", "", 4),
        ("srun --ntasks=2 --gpus-per-task=2", "", 4),
        ("srun --nodes=2 --ntasks=2", "--nproc 3", 6),
        (
            "salloc --nodes=2 --ntasks-per-node=2 srun --mpi=none -N1 --ntasks=2 --nodelist=node2",
            "",
            2,
        ),
        (f"salloc --nodes=2 --ntasks=2 {MPIRUN}", "", 2),
    ],
)
def test_a_launch_forms_one_world(slurm, small, assert_one_world, tmp_path, launch, options, ranks):
    result = succeed(slurm(launch, "convoy", *train_line(small, tmp_path, f"{SHORT} {options}")))
    assert_one_world(result.stderr, tmp_path, ranks)
    assert "idle" not in result.stderr


@pytest.mark.parametrize(("launcher", "ranks"), [("srun -K", 2), (MPIRUN, 2), ("", 1)])
def test_a_batch_script(slurm, small, assert_one_world, tmp_path, launcher, ranks):
    line = shlex.join(map(str, train_line(small, tmp_path / "run", SHORT)))
    log = run_batch(slurm, tmp_path, "--ntasks=2 --gpus-per-task=1", f"{launcher} convoy {line}")
    assert_one_world(log, tmp_path / "run", ranks)
    assert ("1 of them are idle; put srun" in log) == (ranks == 1)


def test_an_salloc_shell_says_that_tasks_are_idle(slurm, small, assert_one_world, tmp_path):
    launch = "salloc --ntasks=4 --gpus-per-task=2 convoy"
    result = succeed(slurm(launch, *train_line(small, tmp_path, SHORT)))
    assert_one_world(result.stderr, tmp_path, 1)
    assert "3 of them are idle" in result.stderr


def test_two_jobs_on_the_same_nodes_stay_apart(slurm, small, assert_one_world, tmp_path):
    def job(name):
        # Both jobs' first tasks listen until the others come.
        late = ["sh", "-c", '[ $SLURM_PROCID = 0 ] || sleep 1; exec "$@"', "sh", "convoy"]
        line = train_line(small, tmp_path / name, SHORT)
        return slurm("srun -K --mpi=none --nodes=2 --ntasks=3", *late, *line)

    with ThreadPoolExecutor() as pool:
        for name, result in zip("ab", pool.map(job, "ab"), strict=True):
            assert_one_world(succeed(result).stderr, tmp_path / name, 3)


@pytest.mark.parametrize("mpi", ["none", "pmix"])
def test_a_mistake_gets_one_message(slurm, small, tmp_path, mpi):
    launch = f"srun -K --ntasks=4 --gpus-per-task=1 --mpi={mpi}"
    line = ["convoy", *train_line(small, tmp_path, "--epoch 1")]
    assert_all_ranks_fail(slurm(launch, *REPORT_STATUS, *line), 4, "unknown option")
    killed = slurm(launch, *line)
    assert killed.returncode != 0
    assert killed.stderr.count("unknown option") == 1


def test_rank_0_may_be_off_the_first_node(slurm, small, tmp_path, assert_one_world):
    (tmp_path / "hosts").write_text("node2\nnode1\n")
    launch = f"env SLURM_HOSTFILE={tmp_path}/hosts srun -K --mpi=none -n2 -m arbitrary convoy"
    line = train_line(small, tmp_path, SHORT)
    assert_one_world(succeed(slurm(launch, *line)).stderr, tmp_path, 2)
    succeed(slurm(launch, *line, "--rendezvous", "node2"))


def test_a_node_name_that_does_not_resolve_names_the_option(slurm, small, tmp_path):
    line = train_line(small, tmp_path, f"{SHORT} --rendezvous absent.invalid")
    (message,) = errors(slurm("srun -K --mpi=none --nodes=2 --ntasks=2 convoy", *line))
    assert "the name is unknown" in message
    assert "--rendezvous HOST:PORT" in message


def test_doctor_maps_the_job_without_training(slurm, small):
    launch = "srun -K --mpi=none --nodes=2 --ntasks=2 convoy doctor --device cpu --precision fp32"
    result = succeed(slurm(launch, "--data", small, "--workers", 200))
    assert re.findall(r"rank \d of 2 on (\w+)", result.stderr) == ["node1", "node2"]
    assert "raise --cpus-per-task" in result.stderr
    assert "ok      all-reduce" in result.stdout


def test_a_remapped_user_goes_round_pmix(slurm, small, assert_one_world, tmp_path):
    launch = "srun -K --mpi=pmix --ntasks=2 unshare --map-user=4321 convoy"
    result = succeed(slurm(launch, *train_line(small, tmp_path, SHORT)))
    assert_one_world(result.stderr, tmp_path, 2)
    assert result.stderr.count("--mpi=none") == 1


HOOK = "WORLD_SIZE=$SLURM_NTASKS RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID MASTER_PORT=61001"


@pytest.mark.parametrize(
    ("script", "ranks"),
    [
        (f"{HOOK} @ --nproc 2", 2),
        (f"{HOOK} MASTER_ADDR=localhost @ --nproc 2", 2),
        (f"{HOOK} @", 1),
        ("for i in 0 1; do WORLD_SIZE=2 RANK=$i MASTER_ADDR=localhost @ & done; wait", 2),
        ("for i in 0 1; do WORLD_SIZE=2 RANK=$i @ --rendezvous localhost & done; wait", 2),
    ],
)
def test_torch_variables_in_a_batch_script(slurm, small, assert_one_world, tmp_path, script, ranks):
    line = shlex.join(map(str, ["convoy", *train_line(small, tmp_path / "run", SHORT)]))
    log = run_batch(slurm, tmp_path, "--ntasks=2", script.replace("@", line))
    assert_one_world(log, tmp_path / "run", ranks)


pretend_gpus = pytest.mark.skipif(
    os.path.exists("/dev/nvidiactl"), reason="the pretend GPUs' numbers would open real ones"
)
REQUESTS = [
    "--gpus=2",
    "--gpus-per-task=1",
    "--gpus-per-node=2",
    "--gpus-per-socket=1 --sockets-per-node=1",
    "--gres=gpu:2",
    "--ntasks-per-gpu=2",
]


@pretend_gpus
@pytest.mark.parametrize("binding", ["", "--gpu-bind=none", "--gpu-bind=none --export=NONE"])
@pytest.mark.parametrize("gpus", REQUESTS)
def test_granted_gpus_that_do_not_open_are_no_reason_to_use_the_cpu(
    slurm, small, tmp_path, gpus, binding
):
    launch = f"srun -K --mpi=none --ntasks=2 {gpus} {binding}"
    status, words = (1, "granted a GPU") if built_with_cuda() else (2, "built without CUDA")
    for line in (train_line(small, tmp_path), ["doctor"]):
        result = slurm(launch, "/bin/sh", *REPORT_STATUS[1:], CONVOY, *line)
        assert_all_ranks_fail(result, 2, words, "--device cpu", status=status)


@pretend_gpus
@pytest.mark.parametrize(
    "launch",
    [
        *(f"salloc --ntasks=2 {gpus}" for gpus in REQUESTS),
        "salloc --ntasks=2 --gres=gpu:2 srun --mpi=none --gres=none",
        "salloc --ntasks=2 --gpus=2 srun --mpi=none --gpus=0",
    ],
)
def test_a_process_beside_its_jobs_gpus_does_not_use_the_cpu(slurm, launch):
    result = slurm(launch, "convoy", "doctor")
    assert result.returncode == 2
    (message,) = errors(result)
    assert "job holds GPUs" in message
    assert "srun --gpus-per-task=1 --gpu-bind=none" in message


@pretend_gpus
def test_no_part_of_a_batch_job_with_gpus_uses_the_cpu(slurm, tmp_path):
    launchers = ["", "srun", "srun --gres=none", "srun --mpi=none --export=NONE", MPIRUN]
    script = "".join(f"{words} {CONVOY} doctor; echo status $?\n" for words in launchers)
    log = run_batch(slurm, tmp_path, "--nodes=2 --ntasks=2 --gres=gpu:1 --gpu-bind=none", script)
    # A GPU that does not open is the node's fault, and a step without one the user's.
    expected = [
        "2" if "gres=none" in words or not built_with_cuda() else "1" for words in launchers
    ]
    assert re.findall(r"^status (\d+)", log, re.MULTILINE) == expected
    assert log.count("pass --device cpu") == len(launchers)


@pytest.mark.parametrize("launch", ["salloc", "srun"])
def test_a_job_without_gpus_uses_the_cpu_unasked(slurm, small, tmp_path, launch):
    result = succeed(slurm(launch, "convoy", *train_line(small, tmp_path, "--max-steps 1")))
    assert "1 on cpu" in result.stderr
