"""The built-in models that are timm's, against timm.

The largest train only with EVERY_MODEL=1, which takes another minute.
"""

import copy
import os
import shutil

import pytest
from harness import assert_refused, convoy, succeed, train, train_line
from oracle import (
    CLASSES,
    Comparison,
    assert_same_distribution,
    drawn_for_dropout,
    torch,
    weights_of,
)

timm = pytest.importorskip("timm", reason="needs timm: scripts/install-pytorch")
optim = pytest.importorskip("timm.optim")

MODELS = [
    "mobilenetv2_100",
    "mobilenetv3_small_100",
    "mobilenetv3_large_100",
    "efficientnet_b0",
    "efficientnet_b1",
    "efficientnet_b2",
    "efficientnet_b3",
    "efficientnet_b4",
    "regnety_008",
    "regnety_032",
    "convnext_atto",
    "convnext_tiny",
    "convnext_small",
    "convnext_base",
    "densenet121",
    "resnet50d",
    "seresnet50",
    "vgg16_bn",
]
# The smallest of each family that has residual blocks, and that fp64's plain loops can afford.
SMALL = ["mobilenetv3_small_100", "efficientnet_b0", "regnety_008", "convnext_atto"]
LARGE = [] if os.environ.get("EVERY_MODEL") else ["convnext_small", "convnext_base", "vgg16_bn"]
DECAY = 0.1


def affordable(names):
    return [name for name in names if name not in LARGE]


def started(name, **options):
    """With every branch alive and no tensor zero, so that the decay alone would move each."""
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=CLASSES, **options)
    for tensor in model.parameters():
        if tensor.ndim == 1 and tensor.abs().max() < 1e-3:
            tensor.data.uniform_(0.1, 0.2)
    return model


def test_the_models_are_listed_and_print_as_files_that_plan_alike(tmp_path):
    names = succeed(convoy("model")).stdout.split()
    assert {*MODELS, "simple-cnn", "resnet50"} <= set(names)
    for name in names:
        path = tmp_path / f"{name}.toml"
        path.write_text(succeed(convoy("model", name)).stdout)
        ours, printed = (succeed(convoy("plan", "--model", own)).stdout for own in (name, path))
        assert printed == ours, name
        if name in MODELS:
            with torch.device("meta"):
                count = sum(tensor.numel() for tensor in timm.create_model(name).parameters())
            assert f"{count:,}" in ours, name
    assert_refused(convoy("model", "resnet19"), "resnet19", "efficientnet_b0")


@pytest.mark.parametrize("name", affordable(MODELS))
def test_a_step_follows_timms_and_timm_loads_the_result(colour, tmp_path, name):
    comparison = Comparison(colour, tmp_path, started(name), name, steps=1)
    run = comparison.ours(f"--device cpu --momentum 0 --lr 0.01 --weight-decay {DECAY}")
    losses, expected = comparison.theirs(
        lambda m: torch.optim.SGD(m.parameters(), 0.01, weight_decay=DECAY), torch.float32
    )
    assert run.losses == pytest.approx(losses, rel=1e-4)
    ours = weights_of(run)
    errors = sorted(comparison.errors(ours, expected).values())
    # Both are fp32, where a ReLU within rounding of zero goes either way. Wrong wiring gives 1.
    assert errors[len(errors) // 2] < 0.02
    assert errors[-1] < 0.1
    comparison.model.load_state_dict(ours, strict=True)
    shutil.rmtree(tmp_path)


class Drawn(torch.nn.Module):
    """timm's DropPath, with Convoy's draws."""

    def __init__(self, theirs, stream):
        super().__init__()
        self.p, self.stream = theirs.drop_prob, stream

    def forward(self, x):
        kept = [
            drawn_for_dropout(self.stream, place) % 2**16 >= self.p * 2**16
            for place in range(len(x))
        ]
        return x * torch.tensor(kept).view(-1, 1, 1, 1) / (1 - self.p)


def with_our_draws(model):
    ran = []
    probe = copy.deepcopy(model)
    for path, module in probe.named_modules():
        if isinstance(module, timm.layers.DropPath):
            module.register_forward_hook(lambda *_, path=path: ran.append(path))
    probe(torch.zeros(2, 3, 32, 32))
    assert ran
    for stream, path in enumerate(ran):
        model.set_submodule(path, Drawn(model.get_submodule(path), stream))
    return model


def decayed_by_layer(model):
    groups = optim.param_groups_layer_decay(model, DECAY, layer_decay=0.8)
    return torch.optim.SGD([group | {"lr": 0.01 * group["lr_scale"]} for group in groups])


@pytest.mark.parametrize("name", SMALL)
def test_drop_path_and_layer_decay_are_exactly_timms(colour, tmp_path, name):
    torch.set_default_dtype(torch.float64)  # or timm's probabilities are rounded
    try:
        model = with_our_draws(started(name, drop_path_rate=0.5))
    finally:
        torch.set_default_dtype(torch.float32)
    Comparison(colour, tmp_path, model, name, steps=1).assert_exact(
        f"--drop-path 0.5 --layer-decay 0.8 --lr 0.01 --momentum 0 --weight-decay {DECAY}"
        " --no-decay-on-norm",
        optimizer=decayed_by_layer,
    )


@pytest.mark.parametrize("name", affordable(["densenet121", "resnet50d", "vgg16_bn"]))
def test_layer_decay_groups_the_other_families_as_timm_does(colour, tmp_path, name):
    """A huge decay dwarfs the gradients, so that each filter shrinks by its own rate."""
    comparison = Comparison(colour, tmp_path, started(name), name, steps=1)
    options = "--device cpu --layer-decay 0.95 --lr 1e-9 --momentum 0 --weight-decay 5e8"
    ours = weights_of(comparison.ours(options))
    names = {tensor: key for key, tensor in comparison.model.named_parameters()}
    for group in optim.param_groups_layer_decay(comparison.model, layer_decay=0.95):
        for tensor in group["params"]:
            shrunk = 1 - (ours[names[tensor]].norm() / tensor.norm()).item()
            assert shrunk == pytest.approx(0.5 * group["lr_scale"], abs=1e-4), names[tensor]
    shutil.rmtree(tmp_path)


def test_drop_path_is_refused_where_there_is_no_block_to_drop(colour, tmp_path):
    line = train_line(colour, tmp_path / "run", "--drop-path 0.1 --batch-size 8", "densenet121")
    assert_refused(convoy(*line), "densenet121", "leave out --drop-path")


@pytest.mark.parametrize("name", affordable([*SMALL, "densenet121", "seresnet50", "vgg16_bn"]))
def test_initial_weights_are_distributed_as_timms(colour, tmp_path, name):
    ours = weights_of(
        train(colour, tmp_path, "--max-steps 1 --lr 0 --momentum 0 --batch-size 8", name)
    )
    torch.manual_seed(0)
    for key, theirs in timm.create_model(name, num_classes=CLASSES).named_parameters():
        assert_same_distribution(ours[key], theirs, key)
    shutil.rmtree(tmp_path)
