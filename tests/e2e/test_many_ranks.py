"""300 ranks without PMIx, on ten hosts (network namespaces) with a bridge between them."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (
    CONVOY,
    Run,
    convoy,
    errors,
    in_background,
    succeed,
    train,
    train_line,
    wait_for,
    write_source,
)
from hosts import start_hosts

HOSTS, EACH = 10, 30
SETUP = f"""
ip link add hub up type bridge
for host in $(seq 0 {HOSTS - 1}); do
    ip netns add node$host
    ip link add port$host up master hub type veth peer name eth0 netns node$host
    ip -n node$host addr add 10.0.0.1$host/24 dev eth0
    ip -n node$host link set eth0 up
    ip -n node$host link set lo up
    echo 10.0.0.10 node0 >$0/hosts-node$host
done"""
TINY = 'layers = [{ type = "linear" }]'
LINE = "--global-batch 600 --threads 1 --workers 1 --shuffle blocks"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    write_source(folder / "source", train=18_000, test=700)
    succeed(convoy("pack", folder / "source", folder / "shards", "--shuffle"))
    (folder / "tiny.toml").write_text(TINY)
    return folder / "shards"


@pytest.fixture
def start(mixed, tmp_path, tmp_path_factory, monkeypatch):
    """Gives each host's process, which has started that host's ranks."""

    def start(options):
        model = mixed.parent / "tiny.toml"
        line = [CONVOY, *train_line(mixed, tmp_path, f"{LINE} --nproc {EACH} {options}", model)]
        job = {"MASTER_ADDR": "node0", "MASTER_PORT": 23456, "WORLD_SIZE": HOSTS}
        return [
            stack.enter_context(in_background(hosts.on(f"node{i}", *line), job | {"RANK": i}))
            for i in range(HOSTS)
        ]

    with contextlib.ExitStack() as stack:
        folder = tmp_path_factory.mktemp("hosts")
        hosts = stack.enter_context(start_hosts(SETUP, folder, monkeypatch))
        yield start


def test_they_train_as_one_rank_does_and_keep_a_summary(start, mixed, tmp_path, tmp_path_factory):
    log = "".join(succeed(host.finish()).stderr for host in start("--epochs 2"))
    alone = train(
        mixed, tmp_path_factory.mktemp("alone"), f"{LINE} --epochs 2", mixed.parent / "tiny.toml"
    )
    ours = Run(tmp_path)
    assert ours.losses == pytest.approx(alone.losses, abs=1e-4)
    assert ours.evals[-1]["loss"] == pytest.approx(alone.evals[-1]["loss"], abs=1e-4)
    assert "the other 299 ranks are alike, on 10 host(s)" in log
    assert len(log.splitlines()) < 30

    records = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    summaries = [record for record in records if record["event"] == "ranks"]
    assert {summary["ranks"] for summary in summaries} == {300}
    assert all(s["compute_min"] <= s["compute_mean"] <= s["compute_max"] for s in summaries)
    assert len(ours.system) == 8 * len(summaries)
    assert [path.name for path in (tmp_path / "ranks").iterdir()] == ["rank-0.log"]
    events = b"".join(path.read_bytes() for path in (tmp_path / "tensorboard").iterdir())
    assert b"compute_percent/max" in events
    assert not re.search(rb"/rank \d", events)
    page = (tmp_path / "report.html").read_text()
    assert "mean of 300" in page
    assert page.count('<div class="bar">') <= 17


def ranks_of(host):
    """They were started in order, and process ids may wrap round."""
    stats = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats.append(path.read_text().split())
    ids = [int(stat[0]) for stat in stats if stat[3] == str(host.pid)]
    return sorted(ids, key=lambda own: (own < host.pid, own))


def test_one_that_freezes_is_named(start, tmp_path):
    hosts = start("--epochs 100000 --timeout 15")
    metrics = tmp_path / "metrics.jsonl"
    wait_for(lambda: metrics.exists() and '"step": 3,' in metrics.read_text())
    os.kill(ranks_of(hosts[7])[13], signal.SIGSTOP)
    results = [host.finish() for host in hosts]
    assert [result.returncode for result in results] == [1] * HOSTS
    (message,) = (line for result in results for line in errors(result))
    assert "rank 223 (node7) has been silent" in message
