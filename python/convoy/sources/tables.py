"""A source of rows in several parts, each of which is a split or a file."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from convoy.errors import InputError
from convoy.sources.rows import Features, Rows
from convoy.sources.splits import Splits
from convoy.sources.stream import Sample, Source

Part = Callable[[], Iterator[Any]]


def from_pair(pair: Any, split: str, has_groups: bool) -> Sample:
    if not isinstance(pair, tuple | list) or len(pair) < 2 + has_groups:
        wanted = "(image, label, group)" if has_groups else "(image, label)"
        raise InputError(
            f"a sample is a {type(pair).__name__}; give {wanted}, or a dict, as zip(images, "
            "labels) and a DataFrame's to_dict('records') do"
        )
    return Sample(split, pair[0], pair[1], group=pair[2] if has_groups else None)


def without_unlabelled_test(samples: Iterator[Sample]) -> Iterator[Sample]:
    """A competition's test split has no labels. In one that lacks only some, those are bad."""
    labelled = unlabelled = 0
    for sample in samples:
        if sample.split == "test" and sample.label is None:
            unlabelled += 1
        elif sample.split != "none":
            labelled += sample.split == "test"
            yield sample
    if labelled:
        yield from itertools.repeat(Sample("test", b"", None), unlabelled)
    elif unlabelled:
        print(f"left out: {unlabelled:,} test sample(s), which have no labels", file=sys.stderr)


def read_parts(
    source: Source,
    parts: Mapping[str, Part],
    options: dict[str, Any],
    features: Features,
    folder: Path = Path(),
) -> Source:
    """Each part is started only once, since it may be a generator."""
    splits = Splits(options)
    sides = splits.of_all(parts)
    source.left_out += [f"{name}, as split_names says" for name in parts if sides[name] == "none"]
    names = sorted(
        (name for name in parts if sides[name] != "none"), key=lambda name: sides[name] != "train"
    )
    if not names:
        return source
    started = parts[names[0]]()
    head = list(itertools.islice(started, 1))
    rows = (
        Rows(list(head[0]), features, options, splits)
        if head and isinstance(head[0], Mapping)
        else None
    )
    if rows is not None:
        source.classes = rows.classes or source.classes
        source.reading.append(rows.reading)

    def samples_of(name: str) -> Iterator[Sample]:
        for item in itertools.chain(head, started) if name == names[0] else parts[name]():
            yield (
                rows.sample(item, sides[name], folder)
                if rows
                else from_pair(item, sides[name], "group_key" in options)
            )

    source.samples = without_unlabelled_test(itertools.chain.from_iterable(map(samples_of, names)))
    return source
