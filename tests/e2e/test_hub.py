"""Fetching weights by name, from a hub of the test's own."""

import json
import shutil
import signal
import threading

import pytest
from harness import (
    CONVOY,
    ROOT,
    assert_refused,
    contents,
    convoy,
    errors,
    in_background,
    over_tcp,
    run,
    succeed,
    wait_for,
)
from hub_server import COMMIT, Hub

safetensors = pytest.importorskip("safetensors.numpy", reason="needs scripts/install-pytorch")

NAME = "someone/resnet20.a1"
FOLDER = "hub/models--someone--resnet20.a1"
TOKEN = "hf_secret"
CONFIG = {"architecture": "resnet20", "pretrained_cfg": {"mean": [0.25], "input_size": [3, 32, 32]}}


@pytest.fixture
def hub(resnet20, tmp_path, monkeypatch):
    config = json.dumps(CONFIG).encode()
    hub = Hub(NAME, {"model.safetensors": safetensors.save(resnet20), "config.json": config})
    monkeypatch.chdir(tmp_path)
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_ENDPOINT", hub.front.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    yield hub
    hub.close()


def training(data, steps=1):
    options = f"--out run --init {NAME} --max-steps {steps} --global-batch 4 --threads 1"
    return ["train", "--data", data, *options.split()]


def test_a_run_starts_from_a_name_and_goes_on_without_the_hub_or_the_cache(hub, colour, tmp_path):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text(f"{TOKEN}\n")
    log = succeed(convoy(*training(colour))).stderr
    assert "fetched" in log
    assert "mean = [0.25, 0.25, 0.25]" in (tmp_path / "run/config.toml").read_text()
    assert {token for *_, token in hub.front.requests} == {f"Bearer {TOKEN}"}
    assert hub.store.requests == [("GET", "/model.safetensors", None)]
    written = [log.encode(), *contents("run").values(), *contents("hf/hub").values()]
    assert not any(TOKEN.encode() in text for text in written)

    again = ["train", "--config", "run/config.toml"]
    succeed(convoy(*again, "--out", "twin"))
    assert len(hub.store.requests) == 1
    shutil.rmtree("hf")
    hub.front.requests.clear()
    succeed(convoy(*training(colour, 2)))
    succeed(convoy(*again, "--max-steps", 3))
    assert hub.front.requests == []


def test_huggingface_hub_and_convoy_find_what_the_other_fetched(hub, colour, tmp_path):
    library = pytest.importorskip("huggingface_hub", reason="needs scripts/install-pytorch")
    hub.files["pytorch_model.bin"] = hub.files.pop("model.safetensors")  # the contents decide
    succeed(convoy("inspect", NAME))
    for name, body in hub.files.items():
        path = library.hf_hub_download(NAME, name, cache_dir="hf/hub", local_files_only=True)
        assert (tmp_path / path).read_bytes() == body
    found = library.scan_cache_dir("hf/hub")
    assert ([repo.nb_files for repo in found.repos], found.warnings) == ([2], [])

    line = ["eval", "--data", colour, "--weights", NAME]
    offline = {"HF_HUB_CACHE": "theirs", "HF_HUB_OFFLINE": 1}
    how = {"cache_dir": "theirs", "endpoint": hub.front.url, "token": False}
    library.hf_hub_download(NAME, "pytorch_model.bin", **how)
    assert_refused(convoy(*line, env=offline), "a part of it")
    library.hf_hub_download(NAME, "config.json", **how)
    assert "mean 0.25" in succeed(convoy(*line, env=offline)).stderr


def test_an_offline_node_is_told_what_to_run_and_then_uses_the_cache(hub, colour, monkeypatch):
    line = ["eval", "--data", colour, "--weights", NAME]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert_refused(refused := convoy(*line), "login node")
    assert hub.front.requests == []
    command = refused.stderr.split("run: ")[1].replace("convoy inspect", f"{CONVOY} inspect")
    succeed(run(["sh", "-c", command]))
    hub.close()
    succeed(convoy(*line))
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert "taken from the cache" in succeed(convoy(*line)).stderr
    assert_refused(convoy("inspect", "someone/else"), "cannot be reached", "inspect someone/else")


@pytest.mark.parametrize(
    ("send", "headers", "status", "words"),
    [
        (lambda body: body[:-1], {}, None, "cannot download"),
        (lambda body: body[::-1], {}, None, "checksum"),
        (bytes, {"X-Linked-Size": 9}, None, "more bytes"),
        (bytes, {"X-Linked-Size": 2**40}, None, "larger than"),
        (bytes, {"X-Linked-Etag": "../../../escaped"}, None, "no ETag and commit"),
        (bytes, {"X-Repo-Commit": "../../../escaped"}, None, "no ETag and commit"),
        (bytes, {"Location": "file:///absent"}, None, "another protocol"),
        (bytes, {}, 401, "HF_TOKEN"),
        (bytes, {}, 404, "check the name"),
        (bytes, {}, 503, "try again later"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(hub, tmp_path, send, headers, status, words):
    hub.store.send, hub.headers, hub.status = send, headers, status
    (message,) = errors(convoy("inspect", NAME, env={"HF_TOKEN": TOKEN}))
    assert words in message
    assert TOKEN not in message
    assert list(tmp_path.iterdir()) == []


def test_a_path_is_not_sent_to_the_hub(hub, colour, tmp_path):
    (tmp_path / "trials").mkdir()
    for path in ("old/best.safetensors", "old/last.pth", "trials/a", "runs/a", "./a/b", "a/b/c"):
        assert_refused(convoy("eval", "--data", colour, "--weights", path), f"cannot read {path}")
    assert hub.front.requests == []
    (tmp_path / "someone").mkdir()
    succeed(convoy("inspect", f"hf-hub:{NAME}"))


def test_two_jobs_fetch_at_once_and_a_damaged_blob_is_fetched_again(hub, tmp_path):
    both = threading.Barrier(2)
    hub.store.send = lambda body: (both.wait(), body)[1]
    with in_background([CONVOY, "inspect", NAME]) as first:
        succeed(convoy("inspect", NAME))
        succeed(first.finish())
    whole = contents("hf")
    assert len(whole) == 5
    hub.store.send = bytes
    (tmp_path / "hf" / FOLDER / "snapshots" / COMMIT / "model.safetensors").write_text("spoilt")
    succeed(convoy("inspect", NAME))
    assert contents("hf") == whole


def test_one_rank_fetches_for_longer_than_the_others_would_wait_for_a_hang(hub, colour):
    hub.store.send = lambda body: (threading.Event().wait(3), body)[1]
    succeed(run([*over_tcp(2), CONVOY, *training(colour), "--timeout", 2]))
    assert len(hub.store.requests) == 1


def test_a_stop_signal_ends_a_download(hub, colour, tmp_path):
    stopped = threading.Event()
    hub.store.send = lambda body: (stopped.wait(), body)[1]
    with in_background([CONVOY, *training(colour)]) as job:
        wait_for(lambda: hub.store.requests)
        job.send_signal(signal.SIGTERM)
        assert job.finish().returncode == 75
    stopped.set()
    assert not (tmp_path / "hf").exists()


def test_a_container_gets_the_cache(hub, tmp_path):
    line = [ROOT / "slurm/convoy-mounts", "--init", NAME]
    mounts = succeed(run(line, {"XDG_CACHE_HOME": tmp_path})).stdout.strip().split(",")
    assert f"{tmp_path}/hf/hub:{tmp_path}/hf/hub" in mounts
