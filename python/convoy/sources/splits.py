"""Which split a name stands for, and the files of a source."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from convoy.errors import InputError
from convoy.options import as_text

WORDS = {
    "train": ("train", "training", "trainval"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[A-Za-z])(?=[A-Z][a-z])", " ", name).lower())


class Splits:
    def __init__(self, options: dict[str, Any]) -> None:
        entries = as_text(options.pop("split_names", "")).lower().split(",")
        self.given = dict(entry.rpartition("=")[::2] for entry in entries if entry)
        if odd := set(self.given.values()) - {*WORDS, "none"}:
            raise InputError(f"split_names has '{min(odd)}'; give train, val, test or none")

    def find(self, name: str) -> str | None:
        """By its last part that has a split's word. "none" leaves it out."""
        for part in reversed(name.split("/")):
            words = {part.lower(), *words_of(part)}
            found = {split for word, split in self.given.items() if word in words}
            found = found or {split for split, own in WORDS.items() if words & set(own)}
            if found:
                return found.pop() if len(found) == 1 else None
        return None

    def require(self, name: str) -> str:
        if (split := self.find(name)) is None:
            word = (words_of(name.rpartition("/")[2]) or [name])[0]
            raise InputError(
                f"it is not plain which split '{name}' is; say so, as in "
                f"split_names={{'{word}': 'train'}}, with train, val, test or none"
            )
        return split

    def of_all(self, names: Iterable[str]) -> dict[str, str]:
        """If none of them has a split's word, they are all for training."""
        found = {name: self.find(name) for name in names}
        return {name: self.require(name) if any(found.values()) else "train" for name in found}


def files_in(
    path: Path, options: dict[str, Any], is_wanted: Callable[[Path, bytes], bool]
) -> dict[str, Path]:
    """By their paths from there, in natural order. `is_wanted` gets a file's first bytes."""
    patterns = as_text(options.pop("ignore", "")).split(",")
    found = {}
    for file in path.rglob("*") if path.is_dir() else [path]:
        parts = file.relative_to(path).parts or (file.name,)
        names = [*parts, "/".join(parts)]
        if file.is_file() and not any(fnmatch.filter(names, own) for own in [".*", *patterns]):
            with file.open("rb") as stream:
                if is_wanted(file, stream.read(4096)):
                    found[names[-1]] = file
    kinds = {
        re.sub(
            r"\d+",
            "",
            " ".join(
                w
                for w in words_of(str(Path(name).parent))
                if not any(w in own for own in WORDS.values())
            ),
        )
        for name in found
    }
    if len(kinds) > 1:
        folders = sorted({str(Path(name).parent) for name in found})
        raise InputError(
            f"{path} may hold several datasets, in {', '.join(folders[:4])}; give the folder "
            "of one, or `ignore` the others"
        )
    return dict(
        sorted(found.items(), key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry[0]))
    )
