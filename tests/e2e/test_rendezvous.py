"""Ranks that meet over TCP on this host: order, tokens, strays, --nproc and torchrun."""

import contextlib
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from harness import (
    CONVOY,
    REPORT_STATUS,
    SHORT,
    assert_all_ranks_fail,
    assert_refused,
    convoy,
    errors,
    free_port,
    in_background,
    make_shards,
    mpirun,
    over_tcp,
    run,
    saved_steps,
    stop_step,
    succeed,
    train_line,
    wait_for,
)

ENDLESS = "--global-batch 30 --epochs 99999"


class Job:
    """Starts ranks one by one, as an operator starts pods."""

    def __init__(self, stack, line):
        self.stack, self.line, self.port = stack, line, free_port()

    def start(self, rank, options="", **more):
        env = {"RANK": rank, "WORLD_SIZE": 3, "MASTER_ADDR": "localhost", "MASTER_PORT": self.port}
        command = [CONVOY, *self.line, "--timeout", 60, *options.split()]
        return self.stack.enter_context(in_background(command, env | more))

    def call(self):
        with contextlib.suppress(ConnectionRefusedError):
            return self.stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))


@pytest.fixture
def job(small, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Job(stack, train_line(small, tmp_path, SHORT))


def finish(*ranks):
    return "".join(succeed(rank.finish()).stderr for rank in ranks)


def test_strays_do_not_upset_it(job, assert_one_world, tmp_path):
    first = job.start(0)
    wait_for(job.call)  # this one, and a hundred more, stay silent
    for _ in range(100):
        job.call()
    job.call().close()
    job.call().sendall(b"GET / HTTP/1.0\r\n\r\n")
    with contextlib.suppress(ConnectionError):
        job.call().sendall(b"\xff" * 1_000_000)
    assert_one_world(finish(first, job.start(2), job.start(1)), tmp_path, 3)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"CONVOY_TOKEN": "guess"}, "same CONVOY_TOKEN"),
        ({"CONVOY_TOKEN": None}, "same CONVOY_TOKEN"),
        ({"CONVOY_TOKEN": "s3cret", "WORLD_SIZE": 4}, "same WORLD_SIZE"),
    ],
)
def test_a_rank_of_another_job_is_turned_away(job, assert_one_world, tmp_path, variables, words):
    first = job.start(0, CONVOY_TOKEN="s3cret")
    assert_refused(job.start(1, **variables).finish(), words)
    others = [job.start(rank, CONVOY_TOKEN="s3cret") for rank in (1, 2)]
    assert_one_world(finish(first, *others), tmp_path, 3)
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.rglob("*.*"))


def test_a_rank_cannot_join_twice_but_may_come_again(job, assert_one_world, tmp_path):
    first = job.start(0)
    twins = [job.start(1), job.start(1)]
    (loser,) = wait_for(lambda: [twin for twin in twins if twin.poll() is not None])
    assert_refused(loser.finish(), "already has a rank 1")
    for twin in twins:
        twin.kill()
        twin.wait()
    assert_one_world(finish(first, job.start(1), job.start(2)), tmp_path, 3)


def listens(process):
    descriptors = {
        os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir() if path.exists()
    }
    tables = [Path(f"/proc/net/{name}") for name in ("tcp", "tcp6")]
    rows = [
        line.split()
        for table in tables
        if table.exists()
        for line in table.read_text().splitlines()[1:]
    ]
    return any(row[3] == "0A" and f"socket:[{row[9]}]" in descriptors for row in rows)


def test_nothing_listens_once_the_world_stands(job, tmp_path):
    ranks = [job.start(0, "--max-steps 9999999")]
    wait_for(job.call)
    assert listens(ranks[0])
    ranks += [job.start(rank, "--max-steps 9999999") for rank in (1, 2)]
    wait_for(lambda: saved_steps(tmp_path))
    for rank in ranks:
        rank.send_signal(signal.SIGSTOP)
    listening = [listens(rank) for rank in ranks]
    for rank in ranks:
        rank.send_signal(signal.SIGCONT)
    assert listening == [False] * 3


def test_a_rank_gives_up_on_an_absent_rank_0(job):
    result = job.start(1, "--timeout 1").finish()
    assert result.returncode == 1
    assert f"cannot reach rank 0 at localhost, port {job.port}" in errors(result)[0]


def test_a_port_that_is_taken(job):
    with socket.create_server(("127.0.0.1", job.port)):
        assert_refused(job.start(0).finish(), "cannot listen", "--rendezvous")


def test_a_launch_without_an_address(job):
    assert_refused(job.start(1, MASTER_ADDR=None).finish(), "set MASTER_ADDR")


def test_other_commands_in_a_pod_wait_for_nobody(tmp_path, small):
    pod = {"RANK": 1, "WORLD_SIZE": 3, "MASTER_ADDR": "localhost", "MASTER_PORT": free_port()}
    succeed(convoy("--version", env=pod))
    succeed(convoy("pack", small.parent / "source", tmp_path, env=pod))


@pytest.mark.parametrize(
    ("option", "words"), [("--lr 0.5", "--lr"), ("--data {}", "different data")]
)
def test_ranks_that_differ_are_refused(small, tmp_path, option, words):
    odd = option.format(make_shards(tmp_path, test=49))
    differ = ["sh", "-c", f'[ $RANK = 1 ] && exec "$@" {odd}; exec "$@"', "sh"]
    line = [*over_tcp(2), *REPORT_STATUS, *differ, CONVOY, *train_line(small, tmp_path / "run")]
    assert_all_ranks_fail(run(line), 2, "ranks 0 and 1", words)


def test_nproc_starts_ranks(small, assert_one_world, tmp_path):
    result = succeed(convoy(*train_line(small, tmp_path, f"{SHORT} --nproc 3")))
    assert_one_world(result.stderr, tmp_path, 3)


def test_ranks_that_cannot_be_counted_are_refused(small, tmp_path):
    line = train_line(small, tmp_path)
    assert_refused(convoy(*line, "--nproc", "gpu"), "finds no GPU")
    assert_refused(convoy(*line, env={"SLURM_GPUS_ON_NODE": "some"}), "SLURM_GPUS_ON_NODE")


def children(process):
    rows = run(["sh", "-c", f"grep -ls '^PPid:.{process.pid}$' /proc/[0-9]*/status"]).stdout
    return [int(row.split("/")[2]) for row in rows.split()]


def test_nproc_passes_signals_on(small, tmp_path):
    with in_background([CONVOY, *train_line(small, tmp_path, f"{ENDLESS} --nproc 2")]) as parent:
        wait_for(lambda: saved_steps(tmp_path))
        parent.terminate()
        result = parent.finish()
    assert result.returncode == 75
    assert saved_steps(tmp_path)[-1] == stop_step(result)


def test_nproc_ends_when_a_rank_dies_and_its_ranks_when_it_does(small, tmp_path):
    line = [CONVOY, *train_line(small, tmp_path, f"{ENDLESS} --nproc 3")]
    with in_background(line) as parent:
        wait_for(lambda: saved_steps(tmp_path))
        os.kill(max(children(parent)), signal.SIGKILL)
        result = parent.finish()
    assert result.returncode == 128 + signal.SIGKILL
    assert "has been silent" in errors(result)[0]

    last = saved_steps(tmp_path)
    with in_background(line) as parent:
        wait_for(lambda: saved_steps(tmp_path) > last)
        parent.kill()
    # Only then is the lock free.
    assert convoy(*line[1:], "--time-limit", "1s").returncode == 75


def test_nproc_under_mpirun_names_the_option(small, tmp_path):
    result = run([*mpirun(2), CONVOY, *train_line(small, tmp_path, "--nproc 2")])
    assert "--rendezvous" in errors(result)[0]


@pytest.mark.parametrize("nodes", [1, 2])
def test_the_real_torchrun(small, assert_one_world, tmp_path, nodes):
    pytest.importorskip("torch", reason="needs PyTorch: scripts/install-pytorch")
    options = f"--no-python --nnodes {nodes} --nproc-per-node 2 --master-addr 127.0.0.1"
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        *options.split(),
        "--master-port",
        free_port(),
    ]
    line = [CONVOY, *train_line(small, tmp_path, SHORT)]
    # One Slurm task on each node starts a torchrun.
    slurm = {"SLURM_STEP_NUM_TASKS": nodes, "SLURM_PROCID": 0, "SLURM_LOCALID": 0}
    with contextlib.ExitStack() as stack:
        agents = [
            stack.enter_context(in_background([*torchrun, "--node-rank", node, *line], slurm))
            for node in range(nodes)
        ]
        assert_one_world(finish(*agents), tmp_path, 2 * nodes)
