"""Packing: the program reads files, and this package streams it all that needs Python."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from convoy import keywords
from convoy.errors import InputError, needing
from convoy.job import Job, Launcher
from convoy.keywords import StrPath
from convoy.options import as_argument, documented
from convoy.sources import datasets, tfrecords
from convoy.sources.stream import Source, Stream

# The program's words for a source that it leaves to this package.
FOREIGN = re.compile(r" is a (Parquet|MATLAB|TFRecord) file, which Convoy's Python package reads")


@documented(keywords.pack_table)
def pack(
    source: StrPath | Mapping[str, Iterable[Any]] | Iterable[Any],
    out: StrPath,
    *,
    launcher: Launcher = (),
    **options: Unpack[keywords.PackOptions],
) -> Path:
    """Writes a dataset as shards into `out`, which it returns.

    `source` is a path, or {"train": samples, "val": samples}, or the training samples alone. Those
    are a PyTorch or Hugging Face dataset, or any iterable of (image, label) or of dicts. They are
    read once. An image is a PIL image, a tensor, an array, a file's bytes or its path.
    """
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if not isinstance(source, str | os.PathLike):
        found = datasets.read(source, given)
    else:
        try:
            job = Job(
                ["pack", as_argument(source), as_argument(out)],
                given,
                keywords.pack_table,
                launcher,
            )
            job.display.say(job.run().strip())
            return Path(out).expanduser()
        except InputError as error:
            if not (kind := FOREIGN.search(str(error))):
                raise
        found = read_foreign(kind[1], Path(source).expanduser(), given)
    stream = Stream(found, given)
    job = Job(["pack", "-", as_argument(out)], stream.options, keywords.pack_table, launcher)
    job.display.say(job.run(stream).strip())
    return Path(out).expanduser()


def read_foreign(kind: str, path: Path, options: dict[str, Any]) -> Source:
    if kind == "Parquet":
        with needing("parquet"):
            from convoy.sources import parquet
        return parquet.read(path, options)
    if kind == "MATLAB":
        with needing("matlab"):
            from convoy.sources import matlab
        return matlab.read(path, options)
    return tfrecords.read(path, options)
