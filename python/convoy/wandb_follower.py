#!/usr/bin/env python3
"""Follows a Convoy run's folder into one Weights & Biases run, until that is finished or diverges.

Start it wherever the folder and the network can both be reached, before, during or after training.
wandb's own variables apply: WANDB_PROJECT, WANDB_RUN_ID, WANDB_MODE and so on. RUN/wandb.json keeps
the run's id and how far it has been sent, so another start goes on from there.
"""

import argparse
import base64
import contextlib
import json
import os
import secrets
import signal
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

with contextlib.suppress(ImportError):  # --help needs none
    import wandb

Record = dict[str, Any]
# W&B advises at most 10,000 keys, and a rank has nine. Beyond these, only the spread is sent.
MOST_RANKS = 8
SPREAD = ("_min", "_mean", "_max")


def parse(line: bytes) -> Record:
    """Empty for a line that is torn, or still being written."""
    try:
        return dict(json.loads(line))
    except (TypeError, ValueError):
        return {}


def read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def read_jobs(folder: Path) -> list[Record]:
    return [job for job in map(parse, read(folder / "jobs.jsonl").splitlines()) if job]


class Follower:
    def __init__(self, folder: Path, scratch: Path, settings: Record) -> None:
        self.folder, self.scratch = folder, scratch
        state = parse(read(folder / "wandb.json"))
        if "sent" not in state and read(folder / "wandb.json"):
            sys.exit(f"convoy-wandb: error: {folder}/wandb.json is not this program's; move it")
        self.id = os.environ.get("WANDB_RUN_ID") or state.get("id") or secrets.token_hex(6)
        self.project = os.environ.get("WANDB_PROJECT") or state.get("project") or "convoy"
        same = (self.id, self.project) == (state.get("id"), state.get("project"))
        self.sent: dict[str, int] = state["sent"] if same else {}  # the last step, by kind
        self.jobs = self.offset = self.counter = 0
        self.ranks: list[Record] = []  # the figures of one step, until all ranks' are there
        self.save()
        self.run = wandb.init(
            id=self.id,
            project=self.project,
            name=os.environ.get("WANDB_NAME", folder.resolve().name),
            dir=os.environ.get("WANDB_DIR", folder),
            resume="allow",
            settings=wandb.Settings(x_disable_stats=True, console="off"),
        )
        self.counter = self.run.step  # each look at it is a call to wandb's service
        self.run.config.update(typed(settings), allow_val_change=True)
        self.run.define_metric("*", step_metric="step")

    def save(self) -> None:
        state = {"id": self.id, "project": self.project, "sent": self.sent}
        pending = self.folder / ".wandb.json.new"
        pending.write_text(json.dumps(state))
        pending.replace(self.folder / "wandb.json")

    def is_new(self, kind: str, step: int) -> bool:
        last = self.sent.get(kind, 0)
        self.sent[kind] = max(last, step)
        return step > last

    def log(self, step: int, values: Record) -> None:
        # wandb drops what is behind its own counter, such as an evaluation that a later job made.
        self.counter = max(step, self.counter)
        self.run.log({"step": step, **values}, step=self.counter)

    def send_spread(self, record: Record, ranks: int) -> None:
        self.ranks = [own for own in self.ranks if own["step"] == record["step"]] + [record]
        if len(self.ranks) < ranks or not self.is_new("ranks", record["step"]):
            return
        spread = {"epoch": record["epoch"]}
        for key in record.keys() - {"event", "step", "epoch", "rank"}:
            if values := [own[key] for own in self.ranks if own[key] is not None]:
                spread[f"ranks/{key}_min"], spread[f"ranks/{key}_max"] = min(values), max(values)
                spread[f"ranks/{key}_mean"] = statistics.fmean(values)
        self.log(record["step"], spread)

    def send_metrics(self, jobs: list[Record]) -> None:
        starts = [job for job in jobs if not job["outcome"]]
        if len(starts) != self.jobs:  # a new job cuts the file back to its checkpoint
            self.jobs, self.offset, self.ranks = len(starts), 0, []
        with (self.folder / "metrics.jsonl").open("rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self.offset += len(line)
                record = parse(line)
                if record.get("event") == "ranks" and self.is_new("ranks", record["step"]):
                    figures = {k: v for k, v in record.items() if k.endswith(SPREAD)}
                    spread = {f"ranks/{k}": v for k, v in figures.items() if v is not None}
                    self.log(record["step"], {"epoch": record["epoch"]} | spread)
                if record.get("event") == "system":
                    earlier = [job for job in jobs if job["step"] < record["step"]] or jobs
                    if (ranks := len(earlier[-1]["hosts"])) > MOST_RANKS:
                        self.send_spread(record, ranks)
                        continue
                names = {"step": "train", "eval": "val", "system": f"rank_{record.get('rank')}"}
                kind = names.get(record.pop("event", ""))
                if kind and self.is_new(kind, step := record.pop("step")):
                    record.pop("rank", None)
                    epoch = {"epoch": record.pop("epoch")}
                    self.log(
                        step, epoch | {f"{kind}/{k}": v for k, v in record.items() if v is not None}
                    )

    def send_images(self) -> None:
        diagnosis = parse(read(self.folder / "evaluation.json"))
        step = diagnosis.get("step", 0)
        if step > self.sent.get("val", 0) or not self.is_new("images", step):
            return
        images = []
        for number, mistake in enumerate(m for m in diagnosis["mistakes"] if m["png"]):
            path = self.scratch / f"{step}-{number}.png"
            path.write_bytes(base64.b64decode(mistake["png"]))
            predicted, true = (diagnosis["classes"][mistake[key]] for key in ("predicted", "label"))
            if (task := diagnosis.get("task")) == "regression":
                predicted, true = f"{true} {mistake['probability']:.4g}", f"{mistake['truth']:.4g}"
            elif task == "multi-label":
                predicted, true = (f"no {true}", true)[:: 1 if mistake["truth"] else -1]
            images.append(wandb.Image(str(path), caption=f"predicted {predicted}, true {true}"))
        if images:
            self.log(step, {"misclassified": images})


def typed(settings: dict[str, str]) -> Record:
    values = {
        name: parse(f'{{"v": {text}}}'.encode()).get("v", text) for name, text in settings.items()
    }
    return {name: value for name, value in values.items() if value != ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="convoy-wandb", description=__doc__)
    parser.add_argument("run", type=Path, help="the --out of `convoy train`")
    parser.add_argument("--once", action="store_true", help="send what is there, and end")
    parser.add_argument("--every", type=float, default=10, help="seconds between looks")
    parser.add_argument(
        "--idle", type=float, default=86400, help="end after so many seconds without news"
    )
    args = parser.parse_args()
    if "wandb" not in globals():
        sys.exit("convoy-wandb: error: wandb is missing; run `pip install wandb pillow`")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if not read_jobs(args.run):
        print(f"convoy-wandb: no job has started in {args.run}", file=sys.stderr)
    last_news = time.monotonic()
    while not (jobs := read_jobs(args.run)):
        if args.once or time.monotonic() - last_news > args.idle or stop.wait(args.every):
            sys.exit(2)
    with tempfile.TemporaryDirectory() as scratch:
        follower = Follower(args.run, Path(scratch), jobs[-1]["settings"])
        while True:
            jobs = read_jobs(args.run)
            before = follower.offset
            follower.send_metrics(jobs)
            follower.send_images()
            last_news = last_news if follower.offset == before else time.monotonic()
            over = jobs[-1]["outcome"] == "finished" or "training diverged" in jobs[-1]["message"]
            idle = time.monotonic() - last_news > args.idle
            if args.once or over or idle or stop.wait(args.every):
                break
        # Only now has all been uploaded. After a kill, steps are sent again rather than lost.
        follower.run.finish()
        follower.save()


if __name__ == "__main__":
    main()
