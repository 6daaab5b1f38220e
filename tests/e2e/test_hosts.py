"""Kubernetes' launchers, on two hosts (network namespaces) with two networks between them."""

import contextlib
import json

import pytest
from harness import (
    CONVOY,
    SHORT,
    assert_refused,
    in_background,
    run,
    succeed,
    train_line,
)
from hosts import start_hosts

# Like Debian's installer, host a gives its own name a loopback address.
SETUP = """
for host in a b; do ip netns add $host; ip -n $host link set lo up; done
number=0
for net in eth0 bond0; do
    ip link add $net netns a type veth peer name $net netns b
    ip -n a addr add 10.$number.0.1/24 dev $net
    ip -n b addr add 10.$number.0.2/24 dev $net
    ip -n a link set $net up
    ip -n b link set $net up
    number=1
done
until [ $({ ip -n a link; ip -n b link; } | grep -c "state UP") = 4 ]; do sleep 0.1; done
echo 127.0.1.1 train-0 >$0/hosts-a
echo 10.0.0.1 train-0 >$0/hosts-b"""
POD = {"MASTER_ADDR": "train-0", "MASTER_PORT": 23456}


@pytest.fixture
def hosts(tmp_path_factory, monkeypatch):
    with start_hosts(SETUP, tmp_path_factory.mktemp("hosts"), monkeypatch) as started:
        yield started


@pytest.fixture
def pods(hosts, small, tmp_path):
    """Starts (host, name, variables) in order, and returns all that they printed."""

    def start(*pods, options=""):
        line = [CONVOY, *train_line(small, tmp_path, f"{SHORT} --timeout 60 {options}")]
        with contextlib.ExitStack() as stack:
            started = [
                stack.enter_context(in_background(hosts.on(host, *line, name=name), env))
                for host, name, env in pods
            ]
            return "".join(succeed(pod.finish()).stderr for pod in started)

    return start


def test_a_pytorchjob(pods, assert_one_world, tmp_path):
    ranks = [
        (host, f"pod{rank}", POD | {"RANK": rank, "WORLD_SIZE": 3})
        for rank, host in enumerate("aab")
    ]
    assert_one_world(pods(*ranks), tmp_path, 3)


def test_pods_that_each_start_several_ranks(pods, assert_one_world, tmp_path):
    ranks = [(host, host, POD | {"RANK": rank, "WORLD_SIZE": 2}) for rank, host in enumerate("ab")]
    assert_one_world(pods(*ranks, options="--nproc 2"), tmp_path, 4)


def test_a_statefulset_whose_first_pod_and_its_name_come_last(
    hosts, small, assert_one_world, tmp_path
):
    names = hosts.folder / "hosts-b"
    known = names.read_text()
    names.write_text("")
    line, env = [CONVOY, *train_line(small, tmp_path, SHORT)], POD | {"WORLD_SIZE": 2}
    with in_background(hosts.on("b", *line, name="train-1"), env) as second:
        run(["sleep", "1"])
        names.write_text(known)
        first = succeed(run(hosts.on("a", *line, name="train-0"), env))
        succeed(second.finish())
    assert_one_world(first.stderr, tmp_path, 2)
    assert "rank 1 of 2 on train-1" in first.stderr


def test_tf_config(pods, assert_one_world, tmp_path):
    cluster = {
        "worker": ["10.0.0.2:2222", "10.0.0.2:2223"],
        "chief": ["train-0:2222"],
        "ps": ["10.0.0.2:2224"],
    }
    tasks = [
        ("b", "worker", 1),
        ("b", "ps", 0),
        ("b", "evaluator", 0),
        ("b", "worker", 0),
        ("a", "chief", 0),
    ]
    started = [
        (
            host,
            f"{role}{index}",
            {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})},
        )
        for host, role, index in tasks
    ]
    log = pods(*started)
    assert_one_world(log, tmp_path, 3)
    assert "rank 2 of 3 on worker1" in log


def test_nccl_socket_ifname_chooses_the_network(hosts, pods, assert_one_world, tmp_path):
    wish = POD | {"WORLD_SIZE": 2, "NCCL_SOCKET_IFNAME": "ib,bond,eth"}
    assert_one_world(pods(("a", "train-0", wish), ("b", "train-1", wish)), tmp_path, 2)
    assert hosts.sent("bond0") > 1_000_000
    assert hosts.sent("eth0") < 3_000  # asking the way


def test_an_interface_that_is_not_there(hosts, small, tmp_path):
    env = POD | {"RANK": 1, "WORLD_SIZE": 2, "NCCL_SOCKET_IFNAME": "ib"}
    result = run(hosts.on("b", CONVOY, *train_line(small, tmp_path)), env)
    assert_refused(result, "NCCL_SOCKET_IFNAME=ib", "bond0")
