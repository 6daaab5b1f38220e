"""PyTorch as the outside oracle. Importing this skips a test file where it is absent."""

import copy
import ctypes
import json

import h5py
import pytest
from harness import read_safetensors, train

torch = pytest.importorskip("torch", reason="needs PyTorch: scripts/install-pytorch")

import peer_models  # noqa: E402
from safetensors.torch import load_file, save_file  # noqa: E402

# Tests share their cores, and PyTorch's threads spin while they wait for each other.
torch.set_num_threads(1)

# Keep freed memory, or most of the time goes to faulting it in again.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)

SHAPE = (36, 44, 3)  # of the `colour` fixture
CLASSES = 6
BATCH = 8
MEAN, STD = 0.4, 0.25


def new_model(name, classes=CLASSES):
    return peer_models.build(name, SHAPE[2], *SHAPE[:2], classes)


def calm_model(name, classes=CLASSES, seed=0):
    """Well conditioned, so that it can be followed closely.

    A fresh ResNet is chaotic unless each block's last gamma is small. And a ReLU whose input is
    within rounding of zero goes either way in fp32, PyTorch's too, which moves a tensor's update by
    up to a tenth; so each channel is put well to one side of zero.
    """
    torch.manual_seed(seed)
    model = new_model(name, classes)
    for block in model.modules():
        if hasattr(block, "downsample"):
            getattr(block, "bn3", block.bn2).weight.data.uniform_(0.08, 0.12)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.bias.data = 4 * norm.weight.data * (torch.rand_like(norm.bias) - 0.25).sign()
    return model


def save(model, path):
    save_file({key: value.contiguous() for key, value in model.state_dict().items()}, path)
    return path


def load(run, name, file="model.safetensors"):
    model = new_model(name)
    model.load_state_dict(load_file(run.folder / file), strict=True)
    return model.double()


def samples(data, split, run=None):
    """Preprocessed as the run's weights say, or with MEAN and STD."""
    mean, std = MEAN, STD
    if run:
        metadata = read_safetensors(run.folder / "model.safetensors")[1]
        mean, std = (torch.tensor(json.loads(metadata[key])) for key in ("mean", "std"))
    with h5py.File(data / f"{split}-00000.h5") as shard:
        images = (torch.tensor(shard["images"][:]).double() / 255 - mean) / std
        return images.permute(0, 3, 1, 2), torch.tensor(shard["labels"][:]).long()


def splitmix(key, counter):
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def drawn_for_dropout(stream, counter):
    """The 64 bits that Convoy draws in the first epoch, with seed 0."""
    return splitmix(splitmix(splitmix(splitmix(0, 0), 4), 1 << 16 | stream), counter)


def assert_same_distribution(ours, theirs, name):
    """The two-sample Kolmogorov-Smirnov test, at a level of about one in a million."""
    a, b = (x.detach().flatten()[:20000].double().sort().values for x in (ours, theirs))
    points = torch.cat([a, b])
    below_a, below_b = (torch.searchsorted(x, points, right=True) / len(x) for x in (a, b))
    assert (below_a - below_b).abs().max() < 2.7 * (2 / len(a)) ** 0.5, name


def spare_vectors(model):
    parameters = list(model.parameters())
    return [
        {"params": [p for p in parameters if p.ndim > 1]},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
    ]


def plain_sgd(model):
    return torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 0.01, 0.9)


class Comparison:
    """A few steps from the same weights on the same batches, here and in PyTorch."""

    def __init__(self, data, folder, model, name, steps=3):
        self.data, self.folder, self.model, self.name, self.steps = data, folder, model, name, steps
        self.start = save(model, folder / "start.safetensors")

    def ours(self, options, out="run", **how):
        line = f"--init {self.start} --max-steps {self.steps} --global-batch {BATCH} --no-shuffle"
        line += f" --mean {MEAN} --std {STD} {options}"
        return train(self.data, self.folder / out, line, self.name, **how)

    def theirs(self, optimizer=plain_sgd, dtype=torch.float64, loss=None, before=None, after=None):
        """Returns the losses and the state dict. `loss` takes the model, images and labels."""
        loss = loss or (lambda model, x, y: torch.nn.functional.cross_entropy(model(x), y))
        model = copy.deepcopy(self.model).to(dtype)
        optimizer = optimizer(model)
        images, labels = samples(self.data, "train")
        losses = []
        for x, y in list(zip(images.split(BATCH), labels.split(BATCH), strict=True))[: self.steps]:
            optimizer.zero_grad()
            value = loss(model, x.to(dtype), y)
            value.backward()
            if before:
                before(model)
            optimizer.step()
            if after:
                after(model)
            losses.append(value.item())
        return losses, model.state_dict()

    def errors(self, state, expected):
        """How far each tensor is from the expected one, as a part of that one's update."""
        assert state.keys() == expected.keys()
        start = self.model.state_dict()
        errors = {}
        for key, theirs in expected.items():
            difference = (state[key].double() - theirs).norm().item()
            errors[key] = difference and difference / (theirs.double() - start[key]).norm().item()
        return errors

    def assert_exact(self, options, ranks=1, **theirs):
        """The fp64 back end leaves only the rounding of fp64."""
        run = self.ours(f"--device reference {options}", ranks=ranks)
        losses, expected = self.theirs(**theirs)
        assert run.losses == pytest.approx(losses, abs=1e-9)
        errors = self.errors(weights_of(run), expected)
        assert max(errors.values()) < 1e-7, errors
        return run


def weights_of(run):
    return load_file(run.folder / "model.safetensors")
