"""Whole runs on a real GPU, beside PyTorch and the CPU back end. They are skipped without one."""

import json
import shutil

import numpy as np
import pytest
from harness import (
    EVERY_TECHNIQUE,
    Run,
    assert_same_run,
    convoy,
    make_shards,
    run,
    succeed,
    train,
    train_line,
)

if not shutil.which("nvidia-smi") or run(["nvidia-smi", "-L"]).returncode != 0:
    pytest.skip("needs a GPU", allow_module_level=True)

from oracle import Comparison, calm_model, torch, weights_of
from test_timm import DECAY, MODELS, SMALL, started

GPU = {"CUDA_VISIBLE_DEVICES": "0", "CONVOY_DEVICE": "cuda", "CONVOY_SHARE_GPU": "1"}
ONE_STEP = f"--momentum 0 --lr 0.01 --weight-decay {DECAY}"
# The rate changes at every step, and is small: a fresh ResNet amplifies rounding differences.
RECIPE = "--global-batch 11 --max-steps 6 --augment crop-flip --lr 0.0002 --warmup-epochs 1.5"


def train_on_gpu(data, out, options, model="resnet20"):
    log = succeed(convoy(*train_line(data, out, options, model), env=GPU)).stderr
    assert "dropped" not in log
    return Run(out)


def one_step(model):
    return torch.optim.SGD(model.parameters(), 0.01, weight_decay=DECAY)


def any_model(name):
    return started(name) if name in MODELS else calm_model(name)


@pytest.mark.parametrize("name", ["simple-cnn", "resnet18", "resnet50", "resnext50_32x4d", *MODELS])
def test_a_step_in_fp32_follows_pytorchs_in_fp64(colour, tmp_path, name):
    comparison = Comparison(colour, tmp_path, any_model(name), name, steps=1)
    ours = comparison.ours(f"--precision fp32 {ONE_STEP}", env=GPU)
    losses, expected = comparison.theirs(one_step)
    assert ours.losses == pytest.approx(losses, rel=1e-4)
    errors = sorted(comparison.errors(weights_of(ours), expected).values())
    assert errors[len(errors) // 2] < 0.02
    assert errors[-1] < 0.1
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", "bfloat16"), ("fp16", "float16")])
@pytest.mark.parametrize("name", ["resnet18", "resnet50", "densenet121", *SMALL])
def test_a_step_in_16_bits_strays_about_as_far_as_autocast(
    colour, tmp_path, name, precision, dtype
):
    if not torch.cuda.is_available():
        pytest.skip("needs a PyTorch that is built for CUDA")
    comparison = Comparison(colour, tmp_path, any_model(name), name, steps=1)
    unscaled = "--loss-scale 1" if precision == "fp16" else ""
    ours = comparison.ours(f"--precision {precision} {unscaled} {ONE_STEP}", env=GPU)

    def under_autocast(model, images, labels):
        with torch.autocast("cuda", getattr(torch, dtype)):
            return torch.nn.functional.cross_entropy(model.cuda()(images.cuda()), labels.cuda())

    expected = comparison.theirs(one_step)[1]
    theirs = comparison.theirs(one_step, torch.float32, under_autocast)[1]
    our_error, their_error = (
        np.median(list(comparison.errors(state, expected).values()))
        for state in (weights_of(ours), {key: value.cpu() for key, value in theirs.items()})
    )
    print(f"{name} in {precision}: {our_error:.3g} beside {their_error:.3g}")
    assert our_error < 1.5 * their_error
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_technique_follows_the_cpu(colour, tmp_path, ranks):
    line = f"{RECIPE} --max-steps 3 --precision fp32 {EVERY_TECHNIQUE} --nproc {ranks}"
    cpu = train(colour, tmp_path / "cpu", line, "resnet20")
    gpu = train_on_gpu(colour, tmp_path / "gpu", line)
    assert gpu.losses == pytest.approx(cpu.losses, abs=1e-4)
    assert gpu.evals[-1]["loss"] == pytest.approx(cpu.evals[-1]["loss"], abs=1e-4)
    line = ["eval", "--data", colour, "--weights", gpu.folder, "--precision=fp32", "--json"]
    assert json.loads(succeed(convoy(*line, env=GPU)).stdout)["loss"] == pytest.approx(
        gpu.evals[-1]["loss"], abs=1e-4
    )


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough for batches that fill a GPU, where a race between blocks would show."""
    return make_shards(tmp_path_factory.mktemp("many"), train=2048, test=300, shape=(64, 64, 3))


@pytest.mark.parametrize("model", ["resnet18", "mobilenetv3_small_100", "convnext_atto"])
def test_neither_graphs_nor_the_source_of_batches_change_a_bit(many, tmp_path, model):
    line = "--global-batch 256 --max-steps 20 --augment crop-flip --lr 0.01 --deterministic"
    first = train_on_gpu(many, tmp_path / "first", line, model)
    other = train_on_gpu(many, tmp_path / "other", f"{line} --no-graph --stream-data", model)
    assert (other.losses, other.evals) == (first.losses, first.evals)
    np.testing.assert_equal(other.weights, first.weights)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_deterministic_run_goes_on_from_a_checkpoint_bit_for_bit(many, tmp_path, ranks):
    """The host is several steps ahead of the GPU when it saves."""
    line = f"--global-batch 128 --max-steps 30 --augment crop-flip --deterministic --nproc {ranks}"
    line += " --precision fp16 --keep-every 7"
    whole = train_on_gpu(many, tmp_path / "whole", line)
    out = shutil.copytree(whole.folder, tmp_path / "run")
    for later in out.glob("checkpoints/step-*"):
        if later.stem != "step-14":
            later.unlink()
    (out / "model.safetensors").unlink()
    train_on_gpu(many, out, line)
    assert_same_run(out, whole)
