"""Samples that are rows with named fields, as Hugging Face, Parquet and TFRecords have them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from convoy.errors import InputError
from convoy.options import as_text, is_list
from convoy.sources.splits import Splits
from convoy.sources.stream import Sample

IMAGE_KEY = re.compile(
    r"(image|img|picture|pixels?|jpe?g|png|webp|x)([_/](encoded|raw|bytes|data|values|path))?"
)
LABEL_KEY = re.compile(r"(.*[_/])?(labels?|class|cls|targets?|y|tags|category)")
NAME_KEY = re.compile(r"(.*/)?(file_?name|image_(id|name)|__key__|id)")

Features = Mapping[str, Any]  # of a Hugging Face dataset, as its JSON has them


def class_names(feature: Any) -> list[str] | None:
    """Of a ClassLabel, or a list of them."""
    if isinstance(feature, list):
        return class_names(feature[0])
    if not isinstance(feature, Mapping):
        return None
    return list(feature["names"]) if "names" in feature else class_names(feature.get("feature"))


class Rows:
    def __init__(
        self, keys: Sequence[str], features: Features, options: dict[str, Any], splits: Splits
    ) -> None:
        self.keys, self.options, self.splits = list(keys), options, splits
        typed = [
            key
            for key in keys
            if isinstance(own := features.get(key), Mapping) and own.get("_type") == "Image"
        ]
        (self.image,) = self.choose("image_key", typed or self.matching(IMAGE_KEY))
        named = [key for key in keys if class_names(features.get(key)) is not None]
        self.labels = self.choose("label_key", named or self.matching(LABEL_KEY))
        self.group = self.choose("group_key", [])[0] if "group_key" in options else None
        self.name = next(iter(self.matching(NAME_KEY)), None)
        self.split = None
        if options.get("split_key") == "none":
            del options["split_key"]
        elif "split_key" in options or "split" in keys:
            (self.split,) = self.choose("split_key", ["split"])
        self.names = class_names(features.get(self.labels[0])) if len(self.labels) == 1 else None
        self.classes = self.labels if len(self.labels) > 1 else self.names or []
        self.reading = f"images from '{self.image}', and labels from '{', '.join(self.labels)}'"
        self.reading += f", with splits from '{self.split}'" if self.split else ""

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [key for key in self.keys if pattern.fullmatch(str(key).lower())]

    def choose(self, option: str, likely: list[str]) -> list[str]:
        """The program has to know of groups too."""
        given = (
            self.options.get(option) if option == "group_key" else self.options.pop(option, None)
        )
        chosen = likely if given is None else as_text(given).split(",")
        if not set(chosen) <= set(self.keys) or (
            len(chosen) != 1 and (given is None or option != "label_key")
        ):
            fields = ", ".join(map(str, likely if given is None and likely else self.keys))
            raise InputError(
                f"{option} must name one of the samples' fields; choose among {fields}"
            )
        return chosen

    def label_of(self, row: Mapping[str, Any]) -> Any:
        if len(self.labels) > 1:
            return [row.get(key) for key in self.labels]
        label: Any = row.get(self.labels[0])
        label = label.tolist() if hasattr(label, "tolist") else label
        if self.names is not None and is_list(label):
            return set(label)
        return None if self.names is not None and label == -1 else label

    def sample(self, row: Mapping[str, Any], split: str, folder: Path = Path()) -> Sample:
        """`folder` is where a relative path starts."""
        image: Any = row.get(self.image)
        name = row.get(self.name, "") if self.name else ""
        if isinstance(image, Mapping):  # Hugging Face's, not decoded
            image, name = image.get("bytes") or image.get("path"), image.get("path") or name
        if isinstance(image, str):
            image, name = folder / image, name or image
        split = self.splits.require(str(row[self.split])) if self.split else split
        name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
        return Sample(
            split, image, self.label_of(row), name, row.get(self.group) if self.group else None
        )
