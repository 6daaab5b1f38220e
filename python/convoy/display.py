"""The program's messages on standard error, with a bar in a terminal or a notebook."""

import shutil
import sys
import time

from convoy.run import Record

SECONDS_BETWEEN_LINES = 15


def is_watched() -> bool:
    return "ipykernel" in sys.modules or "google.colab" in sys.modules or sys.stderr.isatty()


class Display:
    """A bar is redrawn with a carriage return, which terminals and notebooks both heed."""

    def __init__(self) -> None:
        self.draws = is_watched()
        self.drawn = 0  # the length of the line that the next one must cover
        self.last_line = time.monotonic()

    def say(self, text: str) -> None:
        self.erase()
        print(text, file=sys.stderr, flush=True)

    def show(self, progress: Record) -> None:
        text, done, total = progress["text"], progress["done"], progress["total"]
        if self.draws:
            columns = shutil.get_terminal_size((120, 0)).columns - 1
            width = min(columns - len(text) - 3, 40)
            if width >= 5 and total > 0:
                text = f"[{'#' * (width * min(done, total) // total):.<{width}}] {text}"
            print(f"\r{text[:columns]:{self.drawn}}", end="", file=sys.stderr, flush=True)
            self.drawn = len(text[:columns])
        elif time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            self.say(text)

    def erase(self) -> None:
        if self.drawn:
            print(f"\r{'':{self.drawn}}\r", end="", file=sys.stderr, flush=True)
            self.drawn = 0
