#!/usr/bin/env python3
"""Follows a Convoy run's folder into one Weights & Biases run, until the run is finished.

Start it wherever the folder and the network can both be reached, before, during or after training.
wandb's own variables apply: WANDB_PROJECT, WANDB_RUN_ID, WANDB_MODE and so on. RUN/wandb.json keeps
the run's id and how far it has been sent, so another start goes on from there.
"""

import argparse
import base64
import json
import os
import secrets
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

try:
    import wandb
except ImportError:
    sys.exit("convoy-wandb: error: the wandb package is missing; run `pip install wandb pillow`")

Record = dict[str, Any]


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
        self.id = os.environ.get("WANDB_RUN_ID") or state.get("id") or secrets.token_hex(6)
        self.project = os.environ.get("WANDB_PROJECT") or state.get("project") or "convoy"
        same = (self.id, self.project) == (state.get("id"), state.get("project"))
        self.sent: dict[str, int] = state["sent"] if same else {}  # the last step, by kind
        self.jobs = self.offset = 0
        self.save()
        self.run = wandb.init(
            id=self.id,
            project=self.project,
            name=os.environ.get("WANDB_NAME", folder.resolve().name),
            dir=os.environ.get("WANDB_DIR", folder),
            resume="allow",
            settings=wandb.Settings(x_disable_stats=True, console="off"),
        )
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
        self.run.log({"step": step, **values}, step=max(step, self.run.step))

    def send_metrics(self, jobs: int) -> None:
        if jobs != self.jobs:  # a new job cuts the file back to its checkpoint
            self.jobs, self.offset = jobs, 0
        with (self.folder / "metrics.jsonl").open("rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self.offset += len(line)
                record = parse(line)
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
    args = parser.parse_args()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if not read_jobs(args.run):
        print(f"convoy-wandb: no job has started in {args.run}", file=sys.stderr)
    while not (jobs := read_jobs(args.run)):
        if args.once or stop.wait(args.every):
            sys.exit(2)
    with tempfile.TemporaryDirectory() as scratch:
        follower = Follower(args.run, Path(scratch), jobs[-1]["settings"])
        while True:
            jobs = read_jobs(args.run)
            follower.send_metrics(len(jobs))
            follower.send_images()
            follower.save()
            if args.once or jobs[-1]["outcome"] == "finished" or stop.wait(args.every):
                break
        follower.run.finish()


if __name__ == "__main__":
    main()
