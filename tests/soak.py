#!/usr/bin/python3
"""Kills random ranks at random moments, and demands the uninterrupted run's result every time.

Besides its kill, a job may meet a failed log, faults of storage, a damaged checkpoint or staged
copy, or locks that hold on one client. The seed fixes all that. It takes minutes, so CI does not
run it.
"""

import argparse
import collections
import errno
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
    fault,
    in_background,
    make_shards,
    mpirun,
    saved_steps,
    succeed,
    train_line,
    wait_for,
)

RANKS = 3
LINE = "--global-batch 24 --epochs 6 --augment crop-flip --schedule cosine --checkpoint-every 3"


TROUBLES = [
    "nothing else",
    "a full log",
    "a closed log",
    "passing read errors",
    "passing write errors",
    "lasting read errors",
    "local locks",
    "a damaged checkpoint",
    "a damaged staged copy",
]


class Soak:
    def __init__(self, folder, seed):
        self.folder = folder
        self.data = make_shards(folder)
        self.random = random.Random(seed)
        self.tally = collections.Counter()

    def start(self, out, trouble="nothing else"):
        for path in self.folder.glob("pid-*"):
            path.unlink()
        log = {"a full log": "2>/dev/full", "a closed log": "2>&-"}.get(trouble, "")
        script = f'ln -s $$ "$0/pid-$OMPI_COMM_WORLD_RANK"; exec "$@" {log}'
        line = train_line(self.data, out, f"{LINE} --stage-to {self.folder}/disk", "resnet20")
        command = [*mpirun(RANKS), "sh", "-c", script, self.folder, CONVOY, *line]
        return in_background(command, self.prepare(out, trouble))

    def prepare(self, out, trouble):
        """Does the damage, or returns the variables that will."""
        when = {"rank": self.random.randrange(RANKS), "skip": self.random.randrange(200)}
        if trouble == "a damaged checkpoint" and len(steps := saved_steps(out)) > 1:
            self.damage(out / f"checkpoints/step-{steps[-1]}.safetensors")
        elif trouble == "a damaged staged copy":
            for copy in self.folder.glob("disk/*/train-00000.h5"):
                self.damage(copy)
        return {
            "passing read errors": fault("pread", "train-", times=3, errno=errno.ESTALE, **when),
            "passing write errors": fault("fsync", "step-", times=2, errno=errno.EIO),
            "lasting read errors": fault("pread", "train-", times=1e9, errno=errno.EIO, **when),
            "local locks": fault("flock", ""),
        }.get(trouble)

    def damage(self, path):
        """As often in the header as anywhere else."""
        data = bytearray(path.read_bytes())
        data[self.random.randrange(self.random.choice([200, len(data)]))] ^= 0xFF
        path.write_bytes(data)

    def attempt_on_sick_storage(self, out, trouble):
        """The job must end by itself, as one that is worth starting again, unless it is done."""
        with self.start(out, trouble) as job:
            result = job.finish()
        assert result.returncode in (0, 1), result.stderr
        self.tally["ends by a lasting fault"] += result.returncode
        return result.returncode == 0

    def attempt(self, out, span):
        """Runs the job and kills a rank. Returns whether the job finished all the same."""
        in_save = self.random.random() < 1 / 3
        rank = 0 if in_save else self.random.randrange(RANKS)
        delay = self.random.uniform(0, span)
        trouble = self.random.choice(TROUBLES)
        if trouble == "lasting read errors":
            return self.attempt_on_sick_storage(out, trouble)
        stale = set(out.rglob("*.partial"))

        def saving():
            return set(out.rglob(".*.safetensors.*.partial")) - stale

        with self.start(out, trouble) as job:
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
        assert result.returncode != 2, result.stderr
        if result.returncode != 0:
            self.tally["kills"] += 1
            self.tally["with another fault"] += trouble != "nothing else"
            self.tally[f"of rank {rank}"] += 1
            self.tally["that cut a save short"] += bool(saving())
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
