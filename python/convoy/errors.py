"""The exceptions, which have the program's messages."""

import contextlib
from collections.abc import Iterator

from convoy.run import Run


class Error(RuntimeError):
    """A failure. `status` is the exit status that the program gives it."""

    status = 1


class InputError(Error, ValueError):
    """Options, files or a module that have to change: trying again cannot help."""

    status = 2


class CaptureError(InputError):
    """A module that computes something which Convoy's layers cannot."""


class Stopped(Error):
    """A signal or a time limit has stopped the run. The same call goes on with it."""

    status = 75
    run: Run | None = None


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """For the imports of optional libraries."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, one of the libraries of convoy-train[{extra}]; install it "
            "with pip",
            name=error.name,
        ) from None
