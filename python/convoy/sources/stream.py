"""Samples as the program reads them from its standard input."""

import io
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from convoy.errors import InputError
from convoy.options import is_list

PART = "\x1f"  # before each part of a label that has several
PIXEL_TYPES = ("uint8", "uint16", "int16", "float32")


class Sample(NamedTuple):
    split: str
    image: Any
    label: Any
    name: str = ""
    group: Any = None


@dataclass
class Source:
    kind: str  # for people
    samples: Iterable[Sample] = ()
    classes: list[str] = field(default_factory=list)  # that labels which are numbers stand for
    count: int = 0  # if it is known
    files: list[Path] = field(default_factory=list)  # the shards are as private as these
    reading: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class BadSample(Exception):
    """The program lists these, and `skip_bad` leaves them out."""


def encode_picture(image: Any) -> tuple[dict[str, Any], bytes]:
    if image.mode in ("CMYK", "YCbCr", "HSV", "LAB"):
        image = image.convert("RGB")
    if image.mode in ("L", "RGB", "F", "I;16"):
        kind = {"F": "float32", "I;16": "uint16"}.get(image.mode, "uint8")
        shape = [image.height, image.width, len(image.getbands())]
        return {"shape": shape, "type": kind, "interleaved": True}, image.tobytes()
    if image.mode.startswith("I"):
        return encode_array(image)
    file = io.BytesIO()  # the program has the rules for palettes and transparency
    image.save(file, "PNG", compress_level=1)
    return {}, file.getvalue()


def encode_array(image: Any) -> tuple[dict[str, Any], bytes]:
    import numpy as np

    if hasattr(image, "detach"):
        image = image.detach().cpu()
        image = image.float() if image.is_floating_point() else image
    array = np.asarray(image)
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 3:
        raise InputError(
            f"a sample's image is a {type(image).__name__} of the shape {array.shape}; give one "
            "image at a time, as a dataset does and a DataLoader does not"
        )
    kind = array.dtype.name if array.dtype.name in PIXEL_TYPES else "float32"
    pixels = array.astype(kind)
    if array.dtype.kind != "f" and (pixels != array).any():
        raise BadSample("it has whole numbers that float32 cannot hold")
    return {"shape": array.shape, "type": kind}, pixels.tobytes()


def encode_image(image: Any) -> tuple[dict[str, Any], bytes]:
    if image is None:
        raise BadSample("it has no image")
    try:
        if isinstance(image, str | os.PathLike):
            return {}, Path(image).read_bytes()
        if isinstance(image, bytes | bytearray | memoryview):
            return {}, bytes(image)
        return encode_picture(image) if hasattr(image, "getbands") else encode_array(image)
    except OSError as error:
        raise BadSample(str(error)) from None


def plain(label: Any) -> Any:
    return label.tolist() if hasattr(label, "tolist") else label


def is_numbers(label: Any) -> bool:
    return (
        isinstance(label, list | tuple)
        and bool(label)
        and all(isinstance(own, int | float) for own in label)
    )


def as_cell(value: Any) -> str:
    if value is None or value != value:
        raise BadSample("it has no label")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    is_whole = isinstance(value, int | float) and abs(value) < 1e15 and value == int(value)
    return str(int(value) if is_whole else value)


class Stream:
    """Its bytes, and the `options` that are left for the program."""

    def __init__(self, source: Source, options: dict[str, Any]) -> None:
        samples = iter(source.samples)
        if (first := next(samples, None)) is None:
            raise InputError(f"{source.kind} has no samples; check it")
        self.source, self.samples = source, itertools.chain([first], samples)
        self.task, label = str(options.get("task", "classes")), plain(first.label)
        self.columns = len(label) if is_numbers(label) and self.task != "regression" else 0
        has_tags = self.task == "multi-label" and is_list(label) and not self.columns
        self.options = ({"tag_separator": PART} if has_tags else {}) | options

    def encode_label(self, label: Any) -> str:
        if not is_list(label := plain(label)):
            return as_cell(label)
        if self.task == "regression":
            return "".join(PART + as_cell(value) for value in label)
        if self.task == "classes" and len(label) == 1:
            return self.encode_label(*label)
        if self.columns and (len(label) != self.columns or not set(label) <= {0, 1}):
            raise InputError(
                f"the label {label} is not {self.columns} zeros and ones; give task='regression' "
                "for measurements, and tags as a set, or as a list of names"
            )
        parts = [at for at, value in enumerate(label) if value] if self.columns else label
        if self.task == "multi-label":
            return PART + PART.join(sorted(map(as_cell, parts)))
        if len(parts) != 1:
            raise InputError(f"the label {label} is not one class; give task='multi-label'")
        return as_cell(*parts)

    def __iter__(self) -> Iterator[bytes]:
        source = self.source
        yield line(
            kind=source.kind,
            classes=source.classes,
            label_columns=self.columns if self.task == "multi-label" else 0,
            samples=source.count,
            files=[str(path) for path in source.files],
            reading=source.reading,
            left_out=source.left_out,
        )
        for split, image, label, name, group in self.samples:
            name = name or (os.fspath(image) if isinstance(image, str | os.PathLike) else "")
            try:
                facts, payload = encode_image(image)
                facts |= {"label": self.encode_label(label), "bytes": len(payload)}
            except BadSample as fault:
                facts, payload = {"fault": str(fault)}, b""
            group = "" if group is None or group != group else as_cell(plain(group))
            yield line(split=split, name=name, group=group, **facts)
            yield payload
        yield line(end=True)


def line(**fields: Any) -> bytes:
    return json.dumps(fields, ensure_ascii=False).encode(errors="replace") + b"\n"
