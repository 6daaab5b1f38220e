"""Writing a file as the program does: whole or not at all, and over nothing but its own kind."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from convoy.errors import InputError
from convoy.keywords import StrPath


@contextlib.contextmanager
def publishing(path: StrPath, is_earlier_output: Callable[[Path], bool]) -> Iterator[Path]:
    """Yields a name in a scratch folder, whose file replaces `path` if all goes well."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not (
        target.is_file()
        and os.access(target, os.W_OK)
        and (target.stat().st_size == 0 or is_earlier_output(target))
    ):
        raise InputError(f"{path} exists, and is no earlier output of this call; give another path")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".convoy-", dir=target.parent) as scratch:
        yield Path(scratch, target.name)
        Path(scratch, target.name).replace(target)
