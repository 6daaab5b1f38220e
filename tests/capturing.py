"""Holding what is captured to PyTorch's own step."""

import copy

from harness import make_shards, train
from oracle import MEAN, STD, load_file, samples, torch
from package import convoy

BATCH, LR, DECAY = 8, 0.05, 0.1


def write_shards(folder, shape, classes):
    if not folder.exists():
        make_shards(
            folder, train=2 * BATCH, test=BATCH, shape=(*shape[1:], shape[0]), classes=classes
        )
    return folder / "shards"


def without_randomness(module):
    """And with every branch alive."""
    for part in module.modules():
        for name in ("p", "drop_prob", "drop_rate", "dropout"):
            if isinstance(getattr(part, name, None), float):
                setattr(part, name, 0.0)
    for tensor in module.parameters():
        if tensor.abs().max() < 1e-3:
            tensor.data.uniform_(0.1, 0.2)
    return module


def stepped(module, images, labels, dtype):
    module = copy.deepcopy(module).to(dtype)
    trained = [own for own in module.parameters() if own.requires_grad]
    logits = torch.utils._pytree.tree_leaves(module(images.to(dtype)))[0].flatten(1)
    loss = torch.nn.functional.cross_entropy(logits, labels)
    loss.backward()
    torch.optim.SGD(trained, LR, weight_decay=DECAY).step()
    return loss.item(), module.state_dict()


def errors_of(state, expected, start):
    """Each tensor's, as a part of its update."""
    keys = [key for key, own in expected.items() if own.is_floating_point()]
    errors = {key: (state[key].double() - expected[key]).norm().item() for key in keys}
    sizes = {key: (expected[key] - start[key]).norm().item() for key in keys}
    floor = 1e-6 * max(sizes.values())
    return {key: errors[key] / (sizes[key] + floor) for key in keys}


def assert_follows(module, shards, folder, options="--device cpu", **how):
    """One step of SGD. In fp64 only roundings are left. In fp32 a ReLU within rounding of zero goes
    either way, so the yardstick is how far PyTorch's own fp32 strays. Wrong wiring gives 1."""
    images, labels = (own[:BATCH].contiguous() for own in samples(shards, "train"))
    start = convoy.capture(
        module, images.shape[1:], folder / "start.safetensors", mean=MEAN, std=STD
    )
    line = (
        f"--init {start} --max-steps 1 --global-batch {BATCH} --no-shuffle --momentum 0 --lr {LR}"
    )
    run = train(
        shards, folder / "run", f"{line} --weight-decay {DECAY} {options}", model=None, **how
    )
    ours, before = load_file(run.folder / "model.safetensors"), module.state_dict()
    loss, expected = stepped(module, images, labels, torch.float64)
    errors = errors_of(ours, expected, before)
    worst = max(errors, key=errors.get)
    if "reference" in options:
        assert abs(run.losses[0] - loss) < 1e-7, (run.losses, loss)
        assert errors[worst] < 1e-5, (worst, errors[worst])
    else:
        theirs = errors_of(stepped(module, images, labels, torch.float32)[1], expected, before)
        median, their_median = (sorted(own.values())[len(own) // 2] for own in (errors, theirs))
        assert abs(run.losses[0] / loss - 1) < 1e-4, (run.losses, loss)
        assert median < max(0.02, 3 * their_median), (median, their_median)
        assert errors[worst] < max(0.1, 3 * max(theirs.values())), (worst, errors[worst])
    before.clear()  # it keeps the modules' versions, which torchvision's MNASNet asks for
    before.update(ours)
    module.load_state_dict(before, strict=True)
    return run
