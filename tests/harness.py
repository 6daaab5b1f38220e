"""Running the program as a user does, and reading what it leaves."""

import gzip
import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
CONVOY = Path(os.environ.get("TESTED_CONVOY", ROOT / "build/convoy"))
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
# Only a hang takes this long.
DEADLINE = 300
# Prints each rank's exit status, and keeps the launcher from acting on it.
REPORT_STATUS = ["sh", "-c", '"$@"; echo "status $?"', "sh"]


def run(command, env=None):
    """Runs with no variables of an outer job, and no GPU unless `env` says so."""
    foreign = ("SLURM_", "OMPI_COMM", "PMIX_", "CONVOY_")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    merged = clean | {"CUDA_VISIBLE_DEVICES": ""} | (env or {})
    return subprocess.run(
        [str(word) for word in command],
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=DEADLINE,
    )


def mpirun(ranks):
    options = "--allow-run-as-root --oversubscribe --bind-to none --mca plm_rsh_agent false"
    return ["mpirun", *options.split(), "-np", ranks]


def convoy(*arguments, ranks=1, env=None, program=CONVOY):
    return run([*(mpirun(ranks) if ranks > 1 else []), program, *arguments], env)


def succeed(result):
    assert result.returncode == 0, result.stderr
    return result


def train_line(data, out, options="", model="simple-cnn"):
    return ["train", "--data", data, "--model", model, "--out", out, *options.split()]


def train(data, out, options="", model="simple-cnn", **how):
    succeed(convoy(*train_line(data, out, options, model), **how))
    return Run(out)


def errors(result):
    return [line for line in result.stderr.splitlines() if line.startswith("convoy: error: ")]


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    (message,) = result.stderr.splitlines()
    assert message.startswith("convoy: error: ")
    assert all(str(word) in message for word in words), message


def assert_all_ranks_fail(result, ranks, *words, status=2):
    """For a command that was run behind REPORT_STATUS."""
    assert result.stdout.splitlines() == [f"status {status}"] * ranks, result.stderr
    (message,) = errors(result)
    assert all(str(word) in message for word in words), message


def read_safetensors(path):
    raw = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", raw)
    header = json.loads(raw[8 : 8 + length])
    metadata = header.pop("__metadata__")
    tensors = {}
    for name, entry in header.items():
        begin, end = (8 + length + offset for offset in entry["data_offsets"])
        dtype = {"F32": "<f4", "I64": "<i8"}[entry["dtype"]]
        tensors[name] = np.frombuffer(raw[begin:end], dtype).reshape(entry["shape"])
    return tensors, metadata


class Run:
    def __init__(self, folder):
        self.folder = Path(folder)
        lines = (self.folder / "metrics.jsonl").read_text().splitlines()
        records = [json.loads(line) for line in lines]
        self.steps = [record for record in records if record["event"] == "step"]
        self.evals = [record for record in records if record["event"] == "eval"]
        self.losses = [record["loss"] for record in self.steps]

    @property
    def weights(self):
        return read_safetensors(self.folder / "model.safetensors")[0]


def idx_bytes(array):
    header = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx(path, array, zipped=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(idx_bytes(array)) if zipped else idx_bytes(array))


def make_images(count, shape, classes, seed):
    """Noise with one brighter band of rows, which gives the class away."""
    generator = np.random.default_rng(seed)
    labels = generator.permutation(count) % classes
    images = generator.integers(0, 156, (count, *shape))
    band = shape[0] // classes
    for image, label in zip(images, labels, strict=True):
        image[label * band : (label + 1) * band] += 100
    return images.astype(np.uint8), labels.astype(np.uint8)


def write_source(folder, train=240, test=50, shape=(12, 10), classes=6):
    splits = {}
    for seed, (prefix, count) in enumerate([("train", train), ("t10k", test)]):
        if count > 0:
            images, labels = splits[prefix] = make_images(count, shape, classes, seed)
            write_idx(folder / f"{prefix}-images-idx3-ubyte", images)
            write_idx(folder / f"{prefix}-labels-idx1-ubyte", labels)
    return splits


def make_shards(folder, **source):
    write_source(folder / "source", **source)
    succeed(convoy("pack", folder / "source", folder / "shards"))
    return folder / "shards"
