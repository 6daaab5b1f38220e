"""What users' scripts rely on: options, output keys, and the settings that a recipe comes to.

As a script it prints them as JSON, for the program that TESTED_CONVOY names. That is how a
release's interface.json in tests/fixtures is made.
"""

import functools
import json
import re
import shutil
import tempfile
import tomllib
from pathlib import Path

from harness import ROOT, convoy, read_safetensors, succeed

REGULARISED = ROOT / "tests/fixtures/format-1/regularised"
# They depend on the machine, or on where the files lie.
LOCAL = {"data", "out", "threads", "workers"}


@functools.cache
def commands():
    return re.findall(r"^  (\w+(?: \w+)?)  ", succeed(convoy("--help")).stdout, re.MULTILINE)


def options():
    """By command and name: the placeholder, and the default if that is one word."""
    found = {}
    for command in commands():
        usage = succeed(convoy(*command.split(), "--help")).stdout.split("Example:")[0]
        found[command] = {}
        for entry in re.split(r"^ {6}--", usage, flags=re.MULTILINE)[1:]:
            name, placeholder = re.match(r"(\S+)(?: (\S+))?", entry).groups("")
            words = "" if name in LOCAL else " ".join(entry.split())
            default = re.findall(r"\(default: (\S+)\)", words)
            found[command][name] = " = ".join([placeholder, *default])
    return found


def keys_of(value, prefix=""):
    if isinstance(value, list):
        return sorted({key for item in value for key in keys_of(item, prefix)})
    if not isinstance(value, dict):
        return [prefix.rstrip(".")]
    return sorted(key for name in value for key in keys_of(value[name], f"{prefix}{name}."))


def record_of(run):
    newest = max(run.glob("checkpoints/*.safetensors"))
    return json.loads(read_safetensors(newest)[1]["run"])


def outputs(folder):
    """The keys of every JSON that is printed or written, and a run's files and columns."""
    shards, run, images = REGULARISED / "shards", folder / "run", folder / "images"
    tiny = ["--model", REGULARISED / "model.toml", "--batch-size", 4, "--image-size", 12]
    succeed(convoy("train", "--data", shards, "--out", run, "--epochs", 1, *tiny))
    succeed(convoy("unpack", shards, images))
    lines = {
        "inspect shards": ["inspect", shards],
        "inspect weights": ["inspect", run / "model.safetensors"],
        "inspect run": ["inspect", run],
        "eval": ["eval", "--data", shards, "--weights", run],
        "predict": ["predict", "--weights", run, images / "val"],
        "bench step": ["bench", "step", *tiny, "--steps", 1, "--profile"],
        "bench loader": ["bench", "loader", "--data", shards, "--seconds", 0.01],
        "bench allreduce": ["bench", "allreduce", "--nproc", 2, "--largest-mb", 1, "--steps", 1],
        "bench allreduce --tune": ["bench", "allreduce", "--nproc", 2, "--tune", *tiny],
    }
    found = {
        name: keys_of(json.loads(succeed(convoy(*line, "--json")).stdout))
        for name, line in lines.items()
    }
    for name in ("metrics.jsonl", "jobs.jsonl"):
        records = map(json.loads, (run / name).read_text().splitlines())
        found[name] = keys_of([{record.get("event", "job"): record} for record in records])
    found["metrics.csv"] = (run / "metrics.csv").read_text().splitlines()[0].split(",")
    found["report --csv"] = succeed(convoy("report", run, "--csv")).stdout.split("\n")[0].split(",")
    found["checkpoint"] = keys_of(record_of(run))
    found["files"] = sorted(path.name for path in run.iterdir())
    return found


def settings(folder, recipe):
    """As config.toml and the checkpoint have them, for a small model and batch."""
    run = folder / recipe
    small = "--model resnet20 --global-batch 4 --max-steps 1 --image-size 12 --device cpu"
    config = ROOT / "recipes" / f"{recipe}.toml"
    data = REGULARISED / "shards"
    succeed(convoy("train", "--config", config, "--data", data, "--out", run, *small.split()))
    both = {
        "config.toml": tomllib.loads((run / "config.toml").read_text()),
        "checkpoint": record_of(run)["settings"],
    }
    shutil.rmtree(run)
    return {
        place: {key: value for key, value in values.items() if key not in LOCAL}
        for place, values in both.items()
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recipes = sorted(path.stem for path in ROOT.glob("recipes/*.toml"))
        whole = {
            "options": options(),
            "outputs": outputs(Path(scratch)),
            "recipes": {recipe: settings(Path(scratch), recipe) for recipe in recipes},
        }
    # A line for each command, output and recipe.
    parts = [
        f' "{title}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in part.items())
        + "\n }"
        for title, part in whole.items()
    ]
    print("{\n" + ",\n".join(parts) + "\n}")
