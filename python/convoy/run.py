"""A run's folder, as `train` returns it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """`steps` and `evals` are the records of metrics.jsonl, with those of earlier jobs."""

    folder: Path
    stopped: bool  # before its end, with a checkpoint
    steps: list[Record] = field(repr=False)
    evals: list[Record] = field(repr=False)

    @staticmethod
    def read(folder: Path, stopped: bool) -> "Run":
        metrics = folder / "metrics.jsonl"
        lines = metrics.read_bytes().splitlines() if metrics.exists() else []
        records = [json.loads(line) for line in lines]
        steps, evals = ([r for r in records if r["event"] == kind] for kind in ("step", "eval"))
        return Run(folder, stopped, steps, evals)

    def __fspath__(self) -> str:
        """A run stands for its folder, as in `weights=run`."""
        return str(self.folder)

    @property
    def weights(self) -> Path:
        """The last weights."""
        return self.folder / "model.safetensors"

    @property
    def best_weights(self) -> Path:
        """Those of the best evaluation. A run that has had none has no such file."""
        return self.folder / "best.safetensors"
