"""The manual, the job scripts and the recipes name only what the program has."""

import functools
import re
import shlex

import pytest
from harness import CONVOY, ROOT, convoy, run, succeed
from interface import commands

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# Those of Slurm, mpirun, torchrun, TensorBoard, the scripts, the build and timm.
FOREIGN = """
    array bind-to compile container-image container-mounts cpus-per-task cuda exclude gpu-bind
    gpus-per-task gres gres-flags logdir mpi nnodes no-python nodes nproc-per-node ntasks
    ntasks-per-node once only partition preset test-dir with avx2 scaling models fix install build
    container-remap-root gpus prefix rdzv-endpoint help version completion tiny export
    mem mem-per-cpu mem-per-gpu cpu-bind idle kills events variants config-settings
    build-only capture no-deps python-keywords every-part fixed-epochs wheel-dir
    data-dir output initial-checkpoint opt opt-eps opt-betas clip-grad model-ema-decay sched
    decay-milestones decay-rate img-size in-chans train-interpolation scale reprob smoothing drop
    eval-metric log-interval checkpoint-hist grad-checkpointing
"""


@functools.cache
def usage(command):
    return succeed(convoy(*command.split(), "--help")).stdout


def options_of(command):
    return set(re.findall(r"^ +--([a-z0-9-]+)", usage(command), re.MULTILINE))


def examples(text):
    """The words after `convoy` in each command line of a text."""
    for line in re.findall(
        r"(?:^|[ `/])convoy ([a-z][^`#\n]*)", text.replace("\\\n", " "), re.MULTILINE
    ):
        command = next((name for name in commands() if f"{line} ".startswith(f"{name} ")), None)
        if command and "..." not in line and "[" not in line and "$" not in line:
            yield command, shlex.split(line.removeprefix(command))


def read_line(command, words):
    return run([CONVOY.parent / "tests/read_line", *command.split(), *words])


def assert_accepted(command, words):
    result = read_line(command, words)
    assert result.returncode == 0, (words, result.stderr)


def test_a_line_with_a_bad_value_is_not_accepted():
    assert "--lr is 'banana'" in read_line("train", ["--lr", "banana"]).stderr


def test_every_command_has_grouped_help_with_an_example_that_it_accepts():
    assert len(commands()) == 16
    for command in commands():
        has_groups = re.search(r"^ \S.* options:$", usage(command), re.MULTILINE)
        assert bool(has_groups) == ("[OPTION...]" in usage(command)) == (command != "model")
        ((name, words),) = examples(usage(command).split("Example:")[1])
        assert name == command
        assert_accepted(name, words)


def test_help_is_found_however_it_is_asked_for():
    assert succeed(convoy("help", "train")).stdout == usage("train")
    assert succeed(convoy("help", "bench", "step")).stdout == usage("bench step")
    for words in (["help"], ["-h"], ["bench", "--help"], ["help", "bench"]):
        assert "bench allreduce" in succeed(convoy(*words)).stdout


def test_every_documented_command_line_is_accepted():
    texts = [path.read_text() for path in [*PAGES, *ROOT.glob("recipes/*.toml")]]
    found = [(name, words) for text in texts for name, words in examples(text) if len(words) > 1]
    assert len(found) > 15
    for command, words in found:
        assert_accepted(command, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_options_and_links_exist(page):
    known = set(FOREIGN.split()).union(*map(options_of, commands()))
    text = page.read_text()
    assert set(re.findall(r"(?<![\w-])--([a-z][a-z0-9-]*)(?![\w-])", text)) <= known
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists(), target


def test_the_manuals_model_file_and_its_operation_are_real(tmp_path):
    text, _ = re.findall(
        r"```toml\n(.*?)```", (ROOT / "docs/model-files.md").read_text(), re.DOTALL
    )
    (tmp_path / "net.toml").write_text(text)
    plan = ["plan", "--model", tmp_path / "net.toml"]
    assert "Excite" in succeed(convoy(*plan)).stdout
    assert "Multiply" in succeed(convoy(*plan, "--fusion", "none")).stdout

    section = (ROOT / "docs/architecture.md").read_text().split("## Adding an operation")[1]
    quoted = re.findall(
        r"\d\. `(\S+)`[^\n]*(?:\n   [^\n]*?)*\n   ```cpp(.*?)```", section, re.DOTALL
    )
    assert len(quoted) == 2
    for path, code in quoted:
        source = (ROOT / re.sub("^compiler", "src/compiler", path)).read_text()
        assert "".join(code.split()) in "".join(source.split()), path


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[2:])


def test_the_troubleshooting_page_quotes_real_messages():
    sources = "".join(
        path.read_text() for top in ("src", "datasets") for path in (ROOT / top).rglob("*.[ch]*")
    )
    sources = re.sub(r'"\s+"', "", sources)
    quoted = re.findall(
        r"^\| `([^`]+)`", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE
    )
    assert len(quoted) > 15
    assert [text for text in quoted if text not in sources] == []
