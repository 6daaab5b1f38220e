"""TensorBoard's own reader on our event files, and the real wandb package, offline."""

import io
import json
import re
import sys

import pytest
from harness import CONVOY, contents, in_background, run, succeed, train
from PIL import Image

REASON = "needs tensorboard and wandb: scripts/install-pytorch"
events = pytest.importorskip(
    "tensorboard.backend.event_processing.event_accumulator", reason=REASON
)
datastore = pytest.importorskip("wandb.sdk.internal.datastore", reason=REASON)
wandb_records = pytest.importorskip("wandb.proto.wandb_internal_pb2", reason=REASON)

LINE = "--global-batch 60 --lr 1e-5 --checkpoint-every 1 --keep-last 99 --images-every 2"


def lose_steps(folder, steps):
    for step in steps:
        (folder / f"checkpoints/step-{step}.safetensors").unlink()


def test_tensorboard_reads_each_step_once_across_a_resume(small, tmp_path):
    train(small, tmp_path, f"--epochs 2 {LINE}", ranks=2)
    watching = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    lose_steps(tmp_path, (6, 7, 8))
    ours = train(small, tmp_path, f"--epochs 3 {LINE}", ranks=2)
    fresh = events.EventAccumulator(str(tmp_path / "tensorboard"), purge_orphaned_data=False)
    for reader in (watching.Reload(), fresh.Reload()):
        losses = reader.Scalars("train/loss")
        assert [event.step for event in losses] == list(range(1, 13))
        assert [event.value for event in losses] == pytest.approx(ours.losses)
        assert [(e.step, e.value) for e in reader.Scalars("val/top1")] == [
            (e["step"], e["top1"]) for e in ours.evals
        ]
    assert 0 < fresh.Scalars("compute_percent/rank 1")[-1].value <= 100
    tags = fresh.Tags()["images"]
    captions = [
        re.fullmatch(r"val misclassified at epoch (\d)/\d+ predicted (\d), true (\d)", tag)
        for tag in tags
    ]
    assert {caption[1] for caption in captions} == {"2", "3"}
    assert all(caption[2] != caption[3] for caption in captions)
    (image,) = fresh.Images(tags[0])
    assert (
        Image.open(io.BytesIO(image.encoded_image_string)).size
        == (image.width, image.height)
        == (10, 12)
    )


def read_wandb(folder):
    """The run records and the history rows of all offline runs, in order."""
    runs, rows, config = [], [], {}
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        store = datastore.DataStore()
        store.open_for_scan(str(path))
        while data := store.scan_data():
            record = wandb_records.Record.FromString(data)
            runs += [record.run] if record.HasField("run") else []
            config |= {item.key: json.loads(item.value_json) for item in record.config.update}
            if items := record.history.item:
                rows.append(
                    {i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in items}
                )
    return runs, rows, config


def test_wandb_gets_one_run_without_repeats_and_no_key_is_kept(small, tmp_path):
    key = "k" * 40
    env = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_API_KEY": key,
        "HOME": tmp_path,
    }
    folder = tmp_path / "run"
    follow = [sys.executable, CONVOY.with_name("convoy-wandb"), folder]
    with in_background(
        [*follow, "--every=0.1"], env | {"WANDB_RUN_ID": "r1", "WANDB_PROJECT": "p"}
    ) as live:
        train(small, folder, f"--epochs 2 {LINE}", ranks=2)
        succeed(live.finish())
    lose_steps(folder, (6, 7, 8))
    ours = train(small, folder, f"--epochs 3 {LINE}", ranks=2)
    succeed(run([*follow, "--once"], env))

    runs, rows, config = read_wandb(folder)
    assert {(record.run_id, record.project) for record in runs} == {("r1", "p")}
    assert (config["model"], config["lr"], config["epochs"]) == ("simple-cnn", 1e-5, 3)
    assert [(r["step"], r["train/loss"]) for r in rows if "train/loss" in r] == list(
        enumerate(ours.losses, 1)
    )
    assert [r["step"] for r in rows if "val/top1" in r] == [4, 8, 12]
    assert rows[-1]["rank_1/compute"] > 0
    assert re.fullmatch(r"predicted \d, true \d", rows[-1]["misclassified.captions"][0])
    assert not any(key.encode() in data for data in contents(folder).values())


def test_wandb_gets_the_spread_of_many_ranks_and_ends_when_nothing_happens(small, tmp_path):
    folder = tmp_path / "run"
    train(small, folder, f"--max-steps 1 {LINE}")
    start = json.loads((folder / "jobs.jsonl").read_text().splitlines()[0])
    (folder / "jobs.jsonl").write_text(json.dumps(start | {"hosts": ["node"] * 2000}) + "\n")
    figures = {"event": "system", "step": 1, "epoch": 1}
    lines = (json.dumps(figures | {"rank": rank, "compute": rank}) + "\n" for rank in range(2000))
    (folder / "metrics.jsonl").write_text("".join(lines))
    follow = [sys.executable, CONVOY.with_name("convoy-wandb"), folder, "--every=0.1", "--idle=0.3"]
    succeed(
        run(follow, {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": tmp_path})
    )
    (row,) = read_wandb(folder)[1]
    assert {key: value for key, value in row.items() if key.startswith("rank")} == {
        "ranks/compute_min": 0,
        "ranks/compute_mean": 999.5,
        "ranks/compute_max": 1999,
    }
