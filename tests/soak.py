#!/usr/bin/python3
"""Kills random ranks at random moments, and demands the uninterrupted run's result every time.

It takes minutes, so CI does not run it. The seed fixes which ranks are killed, how, and when.
"""

import argparse
import collections
import os
import random
import signal
import tempfile
import time
from pathlib import Path

from harness import (
    CONVOY,
    Run,
    assert_same_run,
    in_background,
    make_shards,
    mpirun,
    succeed,
    train_line,
    wait_for,
)

RANKS = 3
LINE = "--global-batch 24 --epochs 6 --augment crop-flip --schedule cosine --checkpoint-every 3"


class Soak:
    def __init__(self, folder, seed):
        self.folder = folder
        self.data = make_shards(folder)
        self.random = random.Random(seed)
        self.tally = collections.Counter()

    def start(self, out):
        for path in self.folder.glob("pid-*"):
            path.unlink()
        record_pid = ["sh", "-c", 'ln -s $$ "$0/pid-$OMPI_COMM_WORLD_RANK"; exec "$@"', self.folder]
        line = train_line(self.data, out, LINE, "resnet20")
        return in_background([*mpirun(RANKS), *record_pid, CONVOY, *line])

    def attempt(self, out, span):
        """Runs the job and kills a rank. Returns whether the job finished all the same."""
        in_save = self.random.random() < 1 / 3
        rank = 0 if in_save else self.random.randrange(RANKS)
        delay = self.random.uniform(0, span)
        stale = set(out.rglob("*.partial"))

        def saving():
            return set(out.rglob(".*.safetensors.*.partial")) - stale

        with self.start(out) as job:
            link = self.folder / f"pid-{rank}"
            wait_for(link.is_symlink)
            time.sleep(delay)
            while in_save and job.poll() is None and not saving():
                time.sleep(0.0005)
            try:
                os.kill(int(os.readlink(link)), signal.SIGKILL)
            except ProcessLookupError:
                succeed(job.finish())
                return True
            result = job.finish()
        if result.returncode != 0:
            self.tally["kills"] += 1
            self.tally[f"of rank {rank}"] += 1
            self.tally["that cut a save short"] += bool(saving())
            self.tally["during start-up"] += "img/s" not in result.stderr
        return result.returncode == 0

    def run(self, kills):
        began = time.monotonic()
        with self.start(self.folder / "whole") as job:
            succeed(job.finish())
        span = (time.monotonic() - began) / 2
        whole = Run(self.folder / "whole")
        while self.tally["kills"] < kills:
            out = self.folder / f"run-{self.tally['identical runs']}"
            while not self.attempt(out, span):
                pass
            assert_same_run(out, whole)
            self.tally["identical runs"] += 1
            print(", ".join(f"{n} {what}" for what, n in sorted(self.tally.items())), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Soak(Path(folder), arguments.seed).run(arguments.kills)


if __name__ == "__main__":
    main()
