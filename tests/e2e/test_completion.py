"""What bash offers when Tab is pressed."""

import pytest
from harness import CONVOY, ROOT, run, succeed
from interface import options

SCRIPT = """source "$1" "$2"; shift 2
COMP_WORDS=(convoy "$@") COMP_CWORD=$#
_convoy; echo "${COMPREPLY[*]}" """


def offers(*words):
    line = ["bash", "-c", SCRIPT, "bash", ROOT / "scripts/completion.bash", CONVOY, *words]
    return succeed(run(line)).stdout.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["p"], ["pack", "plan", "predict", "preview"]),
        (["bench", ""], ["allreduce", "loader", "step"]),
        (["train", "--weight-d"], ["--weight-decay"]),
        (["train", "--optimizer", "ad"], ["adam", "adamw"]),
        (["train", "--optimizer", "=", "l"], ["lars"]),
        (["plan", "--device", ""], ["cpu", "cuda"]),
        (["bench", "step", "--model", "sim"], ["simple-cnn"]),
        (["train", "--data", ""], []),  # which leaves it to the names of files
    ],
)
def test_commands_options_and_values_are_completed(words, expected):
    assert offers(*words) == expected


def test_every_option_is_offered():
    for command, names in options().items():
        assert offers(*command.split(), "--") == ["--help", *(f"--{name}" for name in names)]
