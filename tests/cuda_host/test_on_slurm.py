"""The README's line on a real Slurm, whose pretend GPUs are the stand-ins."""

import gzip
import re

import numpy as np
import pytest
from harness import FASHION_MNIST, ROOT, Run, convoy, succeed, train_line, wait_for, write_idx
from stand_ins import PROGRAM


def readme_line(program, data, out):
    (line,) = re.findall(r"^srun .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert "--ntasks=4 --gpus-per-task=1 --gpu-bind=none" in line
    assert "--model resnet20" in line
    ours = {"convoy": program, "data/fashion-mnist": data, "runs/first": out}
    return " ".join(str(ours.get(word, word)) for word in line.split())


def gpus_in(log):
    return [int(number) for number in re.findall(r"rank \d of \d .* at 0000:4(\d):00.0", log)]


def test_the_readmes_line_trains_for_an_epoch_on_the_cpu(slurm, fashion, tmp_path):
    # At a constant rate, rounding alone moves the last accuracy by a point.
    settling = " --device cpu --epochs 1 --lr 0.1 --schedule cosine"
    succeed(slurm(readme_line("convoy", fashion, tmp_path) + settling))
    (evaluation,) = Run(tmp_path).evals
    assert evaluation["samples"] == 10000
    assert evaluation["top1"] >= 80


@pytest.fixture
def some_fashion(fashion, tmp_path):
    """Stand-ins would take an hour over the whole validation split."""
    for prefix, count in (("train", 64), ("t10k", 8)):
        for name, header, shape in (("images-idx3", 16, (28, 28)), ("labels-idx1", 8, ())):
            raw = gzip.decompress((FASHION_MNIST / f"{prefix}-{name}-ubyte.gz").read_bytes())
            samples = np.frombuffer(raw[header:], np.uint8).reshape(-1, *shape)
            write_idx(tmp_path / f"source/{prefix}-{name}-ubyte", samples[:count])
    succeed(convoy("pack", tmp_path / "source", tmp_path / "data"))
    return tmp_path / "data"


def test_the_readmes_line_has_the_cpus_losses_on_gpus(slurm, some_fashion, tmp_path):
    # The rate is small, since a fresh ResNet amplifies rounding differences.
    few = " --batch-size 2 --max-steps 4 --precision fp32 --lr 0.001"
    succeed(slurm(readme_line("convoy", some_fashion, tmp_path / "cpu") + few + " --device cpu"))
    log = succeed(slurm(readme_line(PROGRAM, some_fashion, tmp_path / "gpu") + few)).stderr
    assert sorted(gpus_in(log)) == [0, 1, 2, 3]
    assert not re.search("NVLink|idle|its loader wants", log)
    assert Run(tmp_path / "gpu").losses == pytest.approx(Run(tmp_path / "cpu").losses, abs=1e-4)


def test_a_job_keeps_off_the_gpus_of_another(slurm, tiny, tmp_path):
    """This cluster has no cgroups, so every task can open all of its node's GPUs."""
    holder = "sbatch --parsable -w node2 --gres=gpu:1 -o /dev/null --wrap"
    other = succeed(slurm(holder, "sleep 300")).stdout.strip()
    wait_for(lambda: "RUNNING" in slurm("squeue -h -o %T -j", other).stdout)
    launch = "srun -K --nodes=2 --ntasks-per-node=2 --gpus-per-task=1 --gpu-bind=none"
    result = slurm(launch, PROGRAM, *train_line(tiny, tmp_path, "--batch-size 2 --max-steps 1"))
    slurm("scancel", other)
    assert gpus_in(succeed(result).stderr) == [0, 1, 1, 2]
    assert "idle" not in result.stderr
