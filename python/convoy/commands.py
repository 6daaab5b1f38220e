"""Training, evaluating and predicting."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from convoy import keywords
from convoy.errors import InputError, Stopped
from convoy.job import Job, Launcher, Listener
from convoy.keywords import StrPath
from convoy.options import as_argument, documented, is_list
from convoy.run import Record, Run


@documented(keywords.train_table)
def train(
    *,
    launcher: Launcher = (),
    on_event: Listener | None = None,
    **options: Unpack[keywords.TrainOptions],
) -> Run:
    """Trains a model, or goes on with the run in `out`.

    `launcher` is put before the program, as in ["srun", "-K", "--ntasks=4"]. `on_event` gets each
    record of metrics.jsonl as it is written. If it returns False, the run stops with a checkpoint,
    and is returned. Ctrl-C, or an exception in `on_event`, stops it likewise, and is raised once
    the checkpoint is safe. Any other stop, such as a preemption, raises Stopped.
    """
    given: dict[str, Any] = dict(options)
    out = given.get("out") or given.get("output_dir") or os.environ.get("CONVOY_OUT")
    if not out:
        raise InputError("out is missing; give the run's folder, as in out='runs/first'")
    folder = Path(out).expanduser().absolute()
    job = Job(["train"], options, keywords.train_table, launcher, on_event)
    try:
        job.display.say(job.run().strip())
    except Stopped as stop:
        stop.run = Run.read(folder, stopped=True)
        if not job.was_asked_to_stop:
            raise
        return stop.run
    return Run.read(folder, stopped=False)


@documented(keywords.evaluate_table)
def evaluate(*, launcher: Launcher = (), **options: Unpack[keywords.EvaluateOptions]) -> Record:
    """Scores `weights` on a split of `data`, and returns what `convoy eval --json` prints."""
    job = Job(["eval", "--json"], options, keywords.evaluate_table, launcher)
    return dict(parse_result(job.run()))


@documented(keywords.predict_table)
def predict(
    images: StrPath | Iterable[StrPath] = (),
    *more: StrPath,
    launcher: Launcher = (),
    **options: Unpack[keywords.PredictOptions],
) -> list[Record]:
    """Predicts for image files, folders of them or `data`, as `convoy predict --json` does."""
    given: Any = images
    paths = [*(given if is_list(given) else [given]), *more]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("predict takes the paths of images; for others, use convoy.to_torch")
    words = ["predict", "--json", *map(as_argument, paths)]
    return list(parse_result(Job(words, options, keywords.predict_table, launcher).run()))


def parse_result(output: str) -> Any:
    try:
        return json.loads(output)
    except ValueError:
        raise InputError(
            "the launcher has changed the program's output; leave out options such as --label"
        ) from None
