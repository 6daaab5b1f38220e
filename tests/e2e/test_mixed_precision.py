"""bf16 on the CPU, beside PyTorch's autocast."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import convoy, succeed, train_line
from oracle import Comparison, calm_model, torch, weights_of
from test_timm import DECAY, MODELS, SMALL, started

ONE_STEP = f"--momentum 0 --lr 0.01 --weight-decay {DECAY}"
WITHOUT_BF16 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}


def one_step(model):
    return torch.optim.SGD(model.parameters(), 0.01, weight_decay=DECAY)


def under_autocast(model, images, labels):
    with torch.autocast("cpu", torch.bfloat16):
        return torch.nn.functional.cross_entropy(model(images), labels)


@pytest.mark.parametrize("name", ["simple-cnn", "resnet18", "resnet50", "densenet121", *SMALL])
def test_a_step_strays_no_further_from_fp64_than_autocast(colour, tmp_path, name):
    """Two ways of rounding that are equally good differ by some percent on one batch."""
    model = started(name) if name in MODELS else calm_model(name)
    comparison = Comparison(colour, tmp_path, model, name, steps=1)
    expected = comparison.theirs(one_step)[1]

    def error(state):
        return np.median(list(comparison.errors(state, expected).values()))

    theirs = error(comparison.theirs(one_step, torch.float32, under_autocast)[1])
    for out, env in (("native", {}), ("emulated", WITHOUT_BF16)):
        ours = error(weights_of(comparison.ours(f"--precision bf16 {ONE_STEP}", out, env=env)))
        print(f"{name}, {out}: {ours:.3g} beside {theirs:.3g}, {ours / theirs:.2f} times")
        assert ours < 1.1 * theirs
    shutil.rmtree(tmp_path)


def test_a_new_run_says_when_bf16_would_be_faster(colour, tmp_path):
    def says_so(out, options="", env=None):
        line = train_line(colour, tmp_path / out, f"--max-steps 1 {options}", "simple-cnn")
        log = succeed(convoy(*line, env=env or {})).stderr
        assert "bf16" in options or "parameters, fp32" in log
        return "--precision bf16" in log

    assert says_so("auto") == ("avx512_bf16" in Path("/proc/cpuinfo").read_text())
    assert not says_so("auto", "--max-steps 2")  # its precision cannot change any more
    assert not says_so("chosen", "--precision fp32")
    assert not says_so("taken", "--precision bf16")
    assert not says_so("older", env=WITHOUT_BF16)
