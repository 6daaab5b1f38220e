"""PyTorch's and Hugging Face's datasets, and any other iterable of samples."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

from convoy.errors import InputError
from convoy.options import as_text, is_list
from convoy.sources.stream import Source
from convoy.sources.tables import read_parts


def items_of(dataset: Any) -> Iterator[Any]:
    """One that only has __getitem__ need not end with an IndexError."""
    if hasattr(dataset, "__iter__") or not isinstance(dataset, Sized):
        return iter(dataset)
    return (dataset[index] for index in range(len(dataset)))  # type: ignore[index]


def undecoded(dataset: Any) -> Any:
    """Hugging Face's then gives its files as they are, which keeps the shards small."""
    if hasattr(dataset, "cast_column") and not (getattr(dataset, "format", None) or {}).get("type"):
        for key, feature in (dataset.features or {}).items():
            if type(feature).__name__ == "Image" and feature.mode is None:
                dataset = dataset.cast_column(key, type(feature)(decode=False))
    return dataset


def innermost(dataset: Any) -> list[Any]:
    """Those inside a Subset or a ConcatDataset."""
    if hasattr(dataset, "cumulative_sizes") and hasattr(dataset, "datasets"):
        return [own for part in dataset.datasets for own in innermost(part)]
    is_subset = hasattr(dataset, "indices") and hasattr(dataset, "dataset")
    return innermost(dataset.dataset) if is_subset else [dataset]


def classes_of(dataset: Any) -> list[str]:
    """torchvision's, unless a transform changes what the labels mean."""
    names = getattr(dataset, "classes", None)
    if not is_list(names) or getattr(dataset, "target_transform", None) is not None:
        return []
    return [as_text(name) for name in names or ()]


def remarks_on(datasets: list[Any]) -> list[str]:
    transforms = " ".join(repr(getattr(own, "transform", None)) for own in datasets)
    found = sorted(set(re.findall(r"\b(Normalize|Rand[A-Za-z]+|ColorJitter)\(", transforms)))
    remark = f"images are stored after {', '.join(found)}; leave that to training instead"
    return [remark] if found else []


def files_of(dataset: Any) -> list[Path]:
    root = getattr(dataset, "root", None)
    cached = [Path(own["filename"]) for own in getattr(dataset, "cache_files", [])]
    return (
        [Path(root), *cached]
        if isinstance(root, str | os.PathLike) and Path(root).exists()
        else cached
    )


def read(given: Any, options: dict[str, Any]) -> Source:
    splits = given if isinstance(given, Mapping) else {"train": given}
    inner = [own for split in splits.values() for own in innermost(split)]
    named = [names for names in map(classes_of, inner) if names]
    if any(names != named[0] for names in named):
        raise InputError(
            "the datasets list other classes, or another order, so their labels mean different "
            "things; give all the same"
        )
    features: Any = getattr(next(iter(splits.values()), None), "features", None)
    are_sized = all(isinstance(own, Sized) for own in splits.values())
    source = Source(
        "a stream from Python",
        classes=named[0] if named else [],
        count=sum(map(len, splits.values())) if are_sized else 0,
        reading=remarks_on(inner),
        files=[path for own in inner for path in files_of(own)],
    )
    parts = {str(name): functools.partial(items_of, undecoded(own)) for name, own in splits.items()}
    return read_parts(
        source, parts, options, features.to_dict() if hasattr(features, "to_dict") else {}
    )
