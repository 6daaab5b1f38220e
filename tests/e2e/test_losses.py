"""Each loss against PyTorch's, step by step."""

import json

import numpy as np
import pytest
from clinic import arrays, as_json, pack
from harness import convoy, read_safetensors, succeed, train, train_line
from oracle import save, torch, weights_of

import peer_models  # isort: skip
from torch.nn import functional  # isort: skip
from torchvision.ops import sigmoid_focal_loss  # isort: skip

BATCH, STEPS = 9, 3
bce = functional.binary_cross_entropy_with_logits


def balance(every):
    return (1 - every).sum(0) / every.sum(0)


def weighted_bce(x, y, _):
    weights = y @ torch.tensor([1, 3.0]).double()
    return (bce(x, y, reduction="none").mean(1) * weights).sum() / weights.sum()


# Each takes the logits, the targets, and those of the whole split.
LOSSES = [
    ("classes", "--loss bce --label-smoothing 0.2", lambda x, y, _: bce(x, 0.8 * y + 0.1)),
    ("classes", "--loss bce --class-weights 1,3", weighted_bce),
    ("classes", "--loss bce --bce-sum", lambda x, y, _: bce(x, y, reduction="sum") / len(x)),
    ("multi-label", "--bce-sum", lambda x, y, _: bce(x, y, reduction="sum") / len(x)),
    ("classes", "--loss focal", lambda x, y, _: sigmoid_focal_loss(x, y, reduction="mean")),
    ("multi-label", "", lambda x, y, _: bce(x, y)),
    ("multi-label", "--class-weights balanced", lambda x, y, z: bce(x, y, pos_weight=balance(z))),
    (
        "multi-label",
        "--loss focal --focal-gamma 0.5 --focal-alpha -1 --label-smoothing 0.2",
        lambda x, y, _: sigmoid_focal_loss(x, 0.8 * y + 0.1, -1, 0.5, "mean"),
    ),
    ("regression", "", lambda x, y, _: functional.mse_loss(x, y)),
    ("regression", "--loss l1", lambda x, y, _: functional.l1_loss(x, y)),
    (
        "regression",
        "--loss huber --huber-delta 0.7",
        lambda x, y, _: functional.huber_loss(x, y, delta=0.7),
    ),
]


def tensors(shards, task, split="train"):
    shard = arrays(shards / f"{split}-00000.h5")
    images = (torch.tensor(shard["images"]).double().permute(0, 3, 1, 2) / 255 - 0.4) / 0.25
    if task == "classes":
        return images, torch.eye(2).double()[shard["labels"].tolist()]
    targets = torch.tensor(shard["targets"]).double()
    if task == "regression":
        targets = ((targets - targets.mean(0)) / targets.std(0, correction=0)).float().double()
    return images, targets


def start(folder, outputs):
    """A model, and the options that begin a run with its weights."""
    torch.manual_seed(0)
    model = peer_models.build("simple-cnn", 3, 16, 20, outputs)
    options = f"--init {save(model, folder / 'start.safetensors')} --match-classes position"
    return model.double(), f"{options} --global-batch {BATCH} --no-shuffle --mean 0.4 --std 0.25"


@pytest.mark.parametrize(("task", "options", "loss"), LOSSES)
def test_steps_follow_pytorch(tasks, tmp_path, task, options, loss):
    images, targets = tensors(tasks[task], task)
    model, line = start(tmp_path, targets.shape[1])
    line += f" --max-steps {STEPS} {options}"
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
    losses = []
    for x, y, _ in zip(images.split(BATCH), targets.split(BATCH), range(STEPS), strict=False):
        optimizer.zero_grad()
        value = loss(model(x), y, targets)
        value.backward()
        optimizer.step()
        losses.append(value.item())
    exact = train(tasks[task], tmp_path / "exact", f"{line} --device reference")
    assert exact.losses == pytest.approx(losses, abs=1e-9)
    torch.testing.assert_close(weights_of(exact), model.state_dict(), atol=1e-10, rtol=0)
    fast = train(tasks[task], tmp_path / "fast", f"{line} --accumulate 2", ranks=2)
    assert fast.losses == pytest.approx(losses, abs=1e-5)


@pytest.mark.parametrize(
    ("task", "options", "loss"),
    [
        ("classes", "--loss bce", bce),
        ("multi-label", "", bce),
        ("regression", "", functional.mse_loss),
    ],
)
def test_mixup_blends_the_targets_as_it_does_the_images(tasks, tmp_path, task, options, loss):
    images, targets = tensors(tasks[task], task)
    model, line = start(tmp_path, targets.shape[1])
    run = train(
        tasks[task],
        tmp_path / "run",
        f"{line} {options} --max-steps 1 --mixup 8 --device reference",
    )

    def mixed(share):
        x, y = (own[1 : BATCH + 1].lerp(own[:BATCH], share) for own in (images, targets))
        return loss(model(x), y)

    # The share is Convoy's own draw. One number must explain the loss, and the gradient too.
    bias = (model.fc2.bias - weights_of(run)["fc2.bias"]) / 0.01
    grid = np.linspace(0.1, 0.9, 801)
    misses = [
        (torch.autograd.grad(value, model.fc2.bias)[0] - bias).abs().sum().item()
        + abs(value.item() - run.losses[0])
        for value in map(mixed, grid)
    ]
    assert min(misses) < 2e-3 * max(misses)


def test_a_regression_learns_and_pytorch_gets_its_units_from_the_metadata(tasks, tmp_path):
    data = tasks["regression"]
    options = "--epochs 25 --batch-size 8 --optimizer adam --schedule cosine --mean 0.4 --std 0.25"
    run = train(data, tmp_path / "run", options)
    assert run.evals[-1]["r2"] > 0.9
    card = read_safetensors(run.folder / "model.safetensors")[1]
    mean, std = (torch.tensor(json.loads(card[f"target_{key}"])) for key in ("mean", "std"))
    assert mean.tolist() == pytest.approx(
        arrays(data / "train-00000.h5")["targets"].mean(0), rel=1e-5
    )
    model = peer_models.build("simple-cnn", 3, 16, 20, 2).double()
    model.load_state_dict(weights_of(run), strict=True)
    theirs = model(tensors(data, "regression", "val")[0]) * std + mean
    ours = [
        list(own["values"].values()) for own in as_json("predict", "--weights", run.folder, data)
    ]
    assert np.allclose(ours, theirs.detach(), atol=1e-3)


def test_a_kept_classifier_keeps_its_units_and_another_tasks_is_replaced(clinic, tasks, tmp_path):
    first = train(tasks["regression"], tmp_path / "first", "--epochs 1")
    whole = pack(clinic, tmp_path / "whole", "--task regression --label-key size,age")
    second = train(whole, tmp_path / "second", f"--epochs 1 --lr 0 --init {first.folder}")
    image = clinic.parent / "images/0000.png"
    before, after = (
        as_json("predict", "--weights", run.folder, image)[0] for run in (first, second)
    )
    assert after["values"] == pytest.approx(before["values"])
    line = f"--epochs 1 --init {first.folder}"
    result = succeed(convoy(*train_line(tasks["classes"], tmp_path / "third", line)))
    assert "replaced the classifier, since the file's task is regression" in result.stderr
