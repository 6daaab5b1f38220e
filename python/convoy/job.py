"""One start of the program: its events, its result, and stopping it."""

import contextlib
import json
import os
import queue
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from convoy.display import Display
from convoy.errors import Error, InputError, Stopped
from convoy.options import Table, as_text, as_words, is_list
from convoy.run import Record

Launcher = str | Sequence[str | int | os.PathLike[str]]
Listener = Callable[[Record], object]


def find_program() -> str:
    """The one that was installed with this package, whatever is on the PATH."""
    places = (folder / "bin/convoy" for folder in Path(__file__).parents)
    found = os.environ.get("CONVOY_PROGRAM") or next(filter(Path.is_file, places), None)
    if found is None:
        raise Error("the program is not beside this package; install convoy-train again")
    return str(found)


def parse_event(line: str) -> Record:
    """A launcher may put a label before each line, and has lines of its own."""
    with contextlib.suppress(ValueError):
        if "event" in (event := json.loads(line[line.index("{") :])):
            return dict(event)
    return {"event": "message", "text": line.rstrip("\n")}


class Job:
    def __init__(
        self,
        words: Sequence[str],
        options: Mapping[str, Any],
        table: Table,
        launcher: Launcher = (),
        on_event: Listener | None = None,
    ) -> None:
        self.words, self.options, self.table, self.on_event = words, options, table, on_event
        self.launcher = (
            shlex.split(launcher) if isinstance(launcher, str) else [*map(as_text, launcher)]
        )
        self.display = Display()
        self.events: queue.SimpleQueue[Record | None] = queue.SimpleQueue()
        self.errors: list[str] = []
        self.last_words: list[str] = []
        self.was_asked_to_stop = self.has_ended = False

    def run(self, stream: Iterable[bytes] | None = None) -> str:
        """Returns the standard output. Whatever is raised meanwhile first stops the program."""
        with contextlib.ExitStack() as stack:
            # Other nodes may have to read what is put there.
            place = "." if self.launcher and is_list(self.options.get("classes")) else None
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=place)))
            result = stack.enter_context(tempfile.TemporaryFile())
            self.start(as_words(self.options, self.table, scratch), result, stream is not None)
            try:
                if stream is not None:
                    self.feed(stream)
                self.follow()
            except BaseException:
                self.wind_up()
                raise
            finally:
                self.display.erase()
            self.require_success(self.process.wait())
            result.seek(0)
            return os.fsdecode(result.read())

    def start(self, options: list[str], result: IO[bytes], takes_stream: bool) -> None:
        command = [*self.launcher, find_program(), "--events", *self.words, *options]
        try:
            # In a session of its own, so that Ctrl-C reaches us alone: srun would not pass it on.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE if takes_stream else subprocess.DEVNULL,
                stdout=result,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(
                f"cannot start {command[0]}: {error.strerror}; check `launcher`"
            ) from None
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        """The program drops what is not read, and a listener may be slow."""
        assert self.process.stderr is not None
        with self.process.stderr as lines:
            for line in lines:
                self.events.put(parse_event(line.decode(errors="replace")))
        self.events.put(None)

    def feed(self, stream: Iterable[bytes]) -> None:
        assert self.process.stdin is not None
        # If the program has gone, it has said why.
        with contextlib.suppress(BrokenPipeError), self.process.stdin as pipe:
            for part in stream:
                pipe.write(part)
                while not self.events.empty():
                    self.handle(self.events.get())

    def follow(self) -> None:
        while not self.has_ended:
            self.handle(self.events.get())

    def handle(self, event: Record | None) -> None:
        if event is None:
            self.has_ended = True
        elif event["event"] == "progress":
            self.display.show(event)
        elif event["event"] == "error":
            self.errors.append(event["text"])
        elif event["event"] in ("message", "warning"):
            self.last_words = [*self.last_words[-4:], event["text"]]
            self.display.say(
                ("convoy: warning: " if event["event"] == "warning" else "") + event["text"]
            )
        elif self.on_event is not None and not self.was_asked_to_stop:
            answer = self.on_event(event)
            if answer in (False,):  # NumPy's too, and not None
                self.ask_to_stop()

    def ask_to_stop(self) -> None:
        """srun and mpirun hand this signal to the ranks, where SIGTERM would have them killed."""
        if not self.was_asked_to_stop:
            self.was_asked_to_stop = True
            self.process.send_signal(signal.SIGUSR1)

    def wind_up(self) -> None:
        """Waits for the checkpoint, unless it is interrupted again."""
        try:
            self.ask_to_stop()
            self.follow()
        except KeyboardInterrupt:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def require_success(self, status: int) -> None:
        if status == Stopped.status:
            stops = [text for text in self.last_words if text.startswith("stopped")]
            raise Stopped(stops[-1] if stops else "stopped on request; the same call goes on")
        if status != 0:
            ending = (
                f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            )
            silent = "\n".join([f"{(self.launcher or ['convoy'])[0]} {ending}", *self.last_words])
            raise (InputError if status == InputError.status else Error)(
                "\n".join(self.errors) or silent
            )
