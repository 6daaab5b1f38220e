"""PyTorch as the outside oracle."""

import json

import h5py
import pytest
from harness import make_shards, read_safetensors, train

torch = pytest.importorskip("torch", reason="needs PyTorch: scripts/install-pytorch")

import peer_models  # noqa: E402
from safetensors.torch import load_file  # noqa: E402
from torch.nn.functional import cross_entropy  # noqa: E402
from torch.optim import lr_scheduler  # noqa: E402

SHAPE = (36, 44, 3)
CLASSES = 6
BATCH = 8


@pytest.fixture(scope="module")
def colour(tmp_path_factory):
    return make_shards(tmp_path_factory.mktemp("colour"), train=48, test=20, shape=SHAPE)


def new_model(name):
    return peer_models.build(name, SHAPE[2], *SHAPE[:2], CLASSES)


def load(run, name):
    model = new_model(name)
    model.load_state_dict(load_file(run.folder / "model.safetensors"), strict=True)
    return model.double()


def samples(data, split, run):
    """Preprocessed as the weights' metadata says."""
    metadata = read_safetensors(run.folder / "model.safetensors")[1]
    mean, std = (torch.tensor(json.loads(metadata[key])) for key in ("mean", "std"))
    with h5py.File(data / f"{split}-00000.h5") as shard:
        images = (torch.tensor(shard["images"][:]).double() / 255 - mean) / std
        return images.permute(0, 3, 1, 2), torch.tensor(shard["labels"][:]).long()


def untrained(data, folder, name):
    return train(data, folder, f"--max-steps 1 --lr 0 --batch-size {BATCH} --no-shuffle", name)


@pytest.mark.parametrize(
    "name", ["simple-cnn", "resnet20", "resnet56", "resnet18", "resnet34-cifar", "resnet50"]
)
def test_weights_load_strictly_and_give_the_same_losses(colour, tmp_path, name):
    run = untrained(colour, tmp_path, name)
    model = load(run, name).eval()
    images, labels = samples(colour, "val", run)
    logits = model(images)
    assert run.evals[0]["loss"] == pytest.approx(cross_entropy(logits, labels).item(), rel=1e-4)
    assert run.evals[0]["correct"] == (logits.argmax(1) == labels).sum().item()
    in_top5 = (logits.topk(5).indices == labels[:, None]).any(1)
    assert run.evals[0]["top5"] == pytest.approx(100 * in_top5.double().mean().item())

    images, labels = samples(colour, "train", run)
    loss = cross_entropy(model.train()(images[:BATCH]), labels[:BATCH])
    assert run.losses[0] == pytest.approx(loss.item(), abs=1e-4)


@pytest.mark.parametrize("name", ["simple-cnn", "resnet18"])
def test_initial_weights_are_distributed_as_pytorchs(colour, tmp_path, name):
    ours = load(untrained(colour, tmp_path, name), name)
    torch.manual_seed(0)
    for (key, a), b in zip(ours.named_parameters(), new_model(name).parameters(), strict=True):
        # The two-sample Kolmogorov-Smirnov test, at a level of about one in a million.
        a, b = (x.detach().double().flatten()[:20000].sort().values for x in (a, b))
        points = torch.cat([a, b])
        below_a, below_b = (torch.searchsorted(x, points, right=True) / len(x) for x in (a, b))
        assert (below_a - below_b).abs().max() < 2.7 * (2 / len(a)) ** 0.5, key


def spare_vectors(model):
    parameters = list(model.parameters())
    return [
        {"params": [p for p in parameters if p.ndim > 1]},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
    ]


OPTIMIZERS = {
    "--lr 0.01 --momentum 0": lambda m: torch.optim.SGD(m.parameters(), 0.01),
    "--lr 0.01 --weight-decay 0.1": lambda m: torch.optim.SGD(
        m.parameters(), 0.01, 0.9, weight_decay=0.1
    ),
    "--lr 0.01 --nesterov --weight-decay 0.1 --no-decay-on-norm": lambda m: torch.optim.SGD(
        spare_vectors(m), 0.01, 0.9, weight_decay=0.1, nesterov=True
    ),
    "--optimizer adam --eps 1e-4 --weight-decay 0.1": lambda m: torch.optim.Adam(
        m.parameters(), eps=1e-4, weight_decay=0.1
    ),
    "--optimizer adamw --eps 1e-4 --betas 0.8,0.9": lambda m: torch.optim.AdamW(
        m.parameters(), betas=(0.8, 0.9), eps=1e-4
    ),
}


def assert_follows(colour, tmp_path, name, options, device, tolerance):
    steps = 3
    model = load(untrained(colour, tmp_path / "start", name), name)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_running_stats()
    start = {key: value.clone() for key, value in model.state_dict().items()}
    line = f"--max-steps {steps} --batch-size {BATCH} --no-shuffle --device {device} {options}"
    run = train(colour, tmp_path / "run", line, name)

    optimizer = OPTIMIZERS[options](model)
    images, labels = samples(colour, "train", run)
    for step in range(steps):
        batch = slice(step * BATCH, (step + 1) * BATCH)
        optimizer.zero_grad()
        loss = cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
        assert run.losses[step] == pytest.approx(loss.item(), abs=1e-5)
    ours = load(run, name).state_dict()
    for key, theirs in model.state_dict().items():
        update = (theirs - start[key]).double().norm()
        assert (ours[key] - theirs).double().norm() <= tolerance * update, key


@pytest.mark.parametrize("options", OPTIMIZERS)
def test_optimizers_follow_pytorchs(colour, tmp_path, options):
    assert_follows(colour, tmp_path, "simple-cnn", options, "cpu", 1e-3)


def test_the_reference_trains_a_resnet_as_pytorch_does(colour, tmp_path):
    # A fresh ResNet is chaotic in fp32, so this is the fp64 back end's test. The weights file is
    # fp32, which limits how closely a small update can be read from it.
    assert_follows(colour, tmp_path, "resnet20", "--lr 0.01 --weight-decay 0.1", "reference", 1e-4)


def warm_then_cosine(optimizer):
    warm_up = lr_scheduler.LinearLR(optimizer, 1 / 6, total_iters=5)
    cosine = lr_scheduler.CosineAnnealingLR(optimizer, 12, 0.001)
    return lr_scheduler.SequentialLR(optimizer, [warm_up, cosine], [6])


SCHEDULES = {
    "cosine --warmup-epochs 1 --min-lr 0.001": warm_then_cosine,
    "step --milestones 1,2 --gamma 0.5": lambda o: lr_scheduler.MultiStepLR(o, [6, 12], 0.5),
    "linear": lambda o: lr_scheduler.LinearLR(o, 1, 0, 18),
    "poly": lambda o: lr_scheduler.PolynomialLR(o, 18, 2),
}


@pytest.mark.parametrize("options", SCHEDULES)
def test_schedules_follow_pytorchs(colour, tmp_path, options):
    run = train(colour, tmp_path, f"--epochs 3 --batch-size 8 --lr 0.01 --schedule {options}")
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.01)
    scheduler = SCHEDULES[options](optimizer)
    assert len(run.steps) == 18
    for step in run.steps:
        assert step["lr"] == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()
