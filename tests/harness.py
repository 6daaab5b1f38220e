"""Running the program as a user does, and reading what it leaves."""

import contextlib
import gzip
import json
import os
import re
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
CONVOY = Path(os.environ.get("TESTED_CONVOY", ROOT / "build/convoy"))
PACKAGE = CONVOY.parent / "python"  # for PYTHONPATH
FAULTS = CONVOY.parent / "tests/libfaults.so"
# Gives the same losses, to 1e-4, however it is launched.
SHORT = "--device cpu --global-batch 30 --max-steps 6"
EVERY_TECHNIQUE = (
    "--mixup 1 --cutmix 1 --ema 0.5 --random-erasing 0.5 --dropout 0.2 --label-smoothing 0.1 "
    "--class-weights balanced --accumulate 2 --sync-bn --recompute --optimizer lars "
    "--clip-grad-norm 1"
)
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
# Only a hang takes this long.
DEADLINE = 300
# Prints each rank's exit status, and keeps the launcher from acting on it.
REPORT_STATUS = ["sh", "-c", '"$@"; echo "status $?"', "sh"]


def launch_arguments(command, env):
    """No variables of an outer job, and no GPU unless `env` says so."""
    foreign = ("SLURM_", "OMPI_COMM", "PMI", "PET_", "CONVOY_", "NCCL_", "WORLD_SIZE", "TF_CONFIG")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    merged = clean | {"CUDA_VISIBLE_DEVICES": ""} | (env or {})
    return {
        "args": [str(word) for word in command],
        "env": {name: str(value) for name, value in merged.items() if value is not None},
        "stdin": subprocess.DEVNULL,
        "text": True,
    }


def run(command, env=None, deadline=DEADLINE):
    return subprocess.run(**launch_arguments(command, env), capture_output=True, timeout=deadline)


@contextlib.contextmanager
def in_background(command, env=None):
    """Yields a process whose finish() waits for it, and returns what run() would."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(**launch_arguments(command, env), stdout=out, stderr=err)

        def finish():
            status = process.wait(DEADLINE)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(process.args, status, out.read(), err.read())

        process.finish = finish
        try:
            yield process
        finally:
            process.terminate()
            process.wait(DEADLINE)


def wait_for(condition):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def fault(call, file, *, rank=0, after="/", skip=0, times=1, signal=0, seconds=0, errno=0, log=""):
    """Variables that make a rank signal itself, sleep or fail in its pread or fsync of a file.

    Only calls count that come once the path `after` exists, and the first `skip` of them pass.
    `rank` may be "all". The file `log` gets the rank, bytes and path of each call that is struck.
    """
    settings = {f"FAULT_{name.upper()}": value for name, value in locals().items()}
    return settings | {"FAULT_SIGNAL": int(signal), "LD_PRELOAD": FAULTS}


def built_with_cuda():
    return "cuda" in succeed(convoy("--version")).stdout


def can_unshare(*kinds):
    """The words that start a command in new namespaces, or None if this system allows none."""
    words = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), *kinds]
    return words if run([*words, "true"]).returncode == 0 else None


def mpirun(ranks):
    options = "--allow-run-as-root --oversubscribe --bind-to none --mca plm_rsh_agent false"
    return ["mpirun", *options.split(), "-np", ranks]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def over_tcp(ranks):
    return [ROOT / "tests/support/start-ranks", ranks, free_port()]


def convoy(*arguments, ranks=1, env=None, program=CONVOY):
    return run([*(mpirun(ranks) if ranks > 1 else []), program, *arguments], env)


def succeed(result):
    assert result.returncode == 0, result.stderr
    return result


def train_line(data, out, options="", model="simple-cnn"):
    named = ["--model", model] if model else []
    return ["train", "--data", data, *named, "--out", out, *options.split()]


def train(data, out, options="", model="simple-cnn", **how):
    succeed(convoy(*train_line(data, out, options, model), **how))
    return Run(out)


def errors(result):
    return [line for line in result.stderr.splitlines() if line.startswith("convoy: error: ")]


def refusal(result):
    """The one error, with the commands that it offers. Before it `pack` may give its reading."""
    assert result.returncode == 2, result.stderr
    lines = result.stderr.splitlines()
    message, *offers = (line for line in lines if not line.startswith(("reading: ", "left out: ")))
    assert message.startswith("convoy: error: ")
    assert all(
        line.startswith(("  convoy pack ", "  import convoy", "  convoy.pack(")) for line in offers
    ), result.stderr
    return "\n".join([message, *offers])


def assert_refused(result, *words):
    message = refusal(result)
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
        dtype = {"F32": "<f4", "F64": "<f8", "I64": "<i8"}[entry["dtype"]]
        tensors[name] = np.frombuffer(raw[begin:end], dtype).reshape(entry["shape"])
    return tensors, metadata


def contents(folder):
    """Every file's bytes, but for the lock, which names the last process that held it."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def read_summary(result_file):
    """The outcome of each part of the bundle's check."""
    lines = result_file.read_text().split("== summary\n")[1].splitlines()
    return {line.split()[0]: line.split()[1].rstrip(":") for line in lines}


def saved_steps(folder):
    files = Path(folder).glob("checkpoints/step-*.safetensors")
    return sorted(int(path.stem.removeprefix("step-")) for path in files)


def stop_step(result):
    (step,) = re.findall(r"stopped at step (\d+)", result.stderr)
    return int(step)


def assert_same_run(folder, expected):
    """Bit for bit: weights, best weights, and every record but for its speed."""
    ours = Run(folder)
    for name in ("model.safetensors", "best.safetensors"):
        assert (ours.folder / name).read_bytes() == (expected.folder / name).read_bytes(), name
    timeless = [[step | {"images_per_s": 0} for step in run.steps] for run in (ours, expected)]
    assert timeless[0] == timeless[1]
    assert ours.evals == expected.evals
    assert not list(ours.folder.rglob("*.partial"))


class Run:
    def __init__(self, folder):
        self.folder = Path(folder)
        lines = (self.folder / "metrics.jsonl").read_text().splitlines()
        records = [json.loads(line) for line in lines]
        self.steps = [record for record in records if record["event"] == "step"]
        self.evals = [record for record in records if record["event"] == "eval"]
        self.system = [record for record in records if record["event"] == "system"]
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


def write_photos(folder, names="abc", each=8, seed=0):
    """A folder for each class. Its shade follows from its first letter, in cycles of three."""
    generator = np.random.default_rng(seed)
    for name in names:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index in range(each):
            pixels = generator.integers(0, 40, (8, 8), "u1") + 80 * ((ord(name[0]) - ord("a")) % 3)
            (folder / name / f"{index}.pgm").write_bytes(b"P5 8 8 255\n" + pixels.tobytes())
    return folder


def as_format_1(shards):
    """What people write with h5py: shards that say all in their attributes."""
    (shards / "convoy-manifest.json").unlink()
    for path in shards.glob("*.h5"):
        with h5py.File(path, "r+") as shard:
            shard.attrs["convoy_format"] = 1
    return shards


def make_shards(folder, **source):
    write_source(folder / "source", **source)
    succeed(convoy("pack", folder / "source", folder / "shards"))
    return folder / "shards"
