"""From keywords to the program's options, and from its table of them to documentation."""

import inspect
import itertools
import json
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from convoy.errors import InputError
from convoy.keywords import StrPath

Table = Mapping[str, tuple[str, str, bool]]
Function = TypeVar("Function", bound=Callable[..., Any])


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike)


def as_text(value: Any) -> str:
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's
        value = value.tolist()
    if isinstance(value, Mapping):  # {"top1": 85}, or {0.5: 160}
        pairs = value.items()
        return ",".join(f"{key}{'=' if isinstance(key, str) else ':'}{own}" for key, own in pairs)
    if is_list(value):
        return ",".join(map(as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


def require_plain(key: str, value: Any) -> None:
    if hasattr(value, "state_dict") and callable(value):
        remedy = "write it to a file with convoy.capture, and give that"
    elif key == "data" and not isinstance(value, str | bytes | os.PathLike | None):
        remedy = "write it to a folder with convoy.pack, and give that"
    else:
        return
    raise InputError(f"{key} is a {type(value).__name__}; {remedy}")


def as_argument(path: StrPath) -> str:
    text = os.path.expanduser(os.fsdecode(path))
    return "./" + text if text.startswith("-") else text


def as_words(options: Mapping[str, Any], table: Table, scratch: Path) -> list[str]:
    """The program judges them all, and so knows aliases and near misses too."""
    words = []
    for key, value in options.items():
        require_plain(key, value)
        if key == "shuffle" and isinstance(value, bool) and "no_shuffle" in table:
            key, value = "no_shuffle", not value
        if key == "classes" and is_list(value):
            (scratch / "classes.json").write_text(json.dumps(list(map(as_text, value))))
            value = scratch / "classes.json"
        repeats = key in table and table[key][2] and is_list(value)
        option = "launcher" if key == "launcher_name" else key
        words += [
            f"--{option}={as_text(own)}"
            for own in (value if repeats else [value])
            if own is not None
        ]
    return words


def documented(table: Table) -> Callable[[Function], Function]:
    """Puts the options in a function's signature and its help, in place of its **options."""

    def decorate(function: Function) -> Function:
        lines = [inspect.cleandoc(function.__doc__ or "")]
        for group, entries in itertools.groupby(table.items(), lambda entry: entry[1][0]):
            lines += ["", f"{group}:"]
            for key, (_, text, _) in entries:
                lines += textwrap.wrap(
                    f"{key}: {text}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
                )
        function.__doc__ = "\n".join(lines)
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[:-1]
        keywords = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in table
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own + keywords)
        return function

    return decorate
