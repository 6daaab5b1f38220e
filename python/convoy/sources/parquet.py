"""Parquet files, with the class names that Hugging Face leaves in their schema."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from convoy.errors import InputError
from convoy.sources.splits import files_in
from convoy.sources.stream import Source
from convoy.sources.tables import read_parts


def open_file(path: Path) -> Any:
    try:
        return pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    except pyarrow.ArrowInvalid as error:
        raise InputError(f"{path} is damaged: {error}; download or write it again") from None


def rows_of(path: Path) -> Iterator[dict[str, Any]]:
    with open_file(path) as file:
        for batch in file.iter_batches(batch_size=32, use_threads=False):
            yield from batch.to_pylist()


def features_of(path: Path) -> Any:
    with open_file(path) as file:
        facts = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return facts.get("info", {}).get("features", {})


def read(path: Path, options: dict[str, Any]) -> Source:
    files = files_in(path, options, lambda _, head: head.startswith(b"PAR1"))
    features = [features_of(file) for file in files.values()] or [{}]
    if any(own != features[0] for own in features):
        raise InputError(
            f"the Parquet files in {path} have different fields or classes; give one dataset's"
        )
    count = sum(open_file(file).metadata.num_rows for file in files.values())
    source = Source(f"{len(files)} Parquet file(s)", count=count, files=list(files.values()))
    parts = {name: functools.partial(rows_of, file) for name, file in files.items()}
    return read_parts(source, parts, options, features[0], path if path.is_dir() else path.parent)
