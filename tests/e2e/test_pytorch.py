"""Models, optimizers and schedules against PyTorch's."""

import shutil

import pytest
from harness import train
from oracle import (
    BATCH,
    Comparison,
    assert_same_distribution,
    calm_model,
    load,
    new_model,
    samples,
    spare_vectors,
    torch,
    weights_of,
)
from ties import MOST_TRIED, Ties, settle

cross_entropy = torch.nn.functional.cross_entropy
lr_scheduler = torch.optim.lr_scheduler
MODELS = "simple-cnn resnet20 resnet18 resnet34-cifar resnet50 resnext50_32x4d wide_resnet50_2"


def untrained(data, folder, name):
    return train(data, folder, f"--max-steps 1 --lr 0 --batch-size {BATCH} --no-shuffle", name)


@pytest.mark.parametrize("name", MODELS.split())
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
        assert_same_distribution(a, b, key)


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


@pytest.mark.parametrize("options", OPTIMIZERS)
def test_the_reference_has_pytorchs_optimizers(colour, tmp_path, options):
    comparison = Comparison(colour, tmp_path, calm_model("simple-cnn"), "simple-cnn")
    comparison.assert_exact(options, optimizer=OPTIMIZERS[options])


def test_the_reference_trains_a_resnet_as_pytorch_does(colour, tmp_path):
    Comparison(colour, tmp_path, calm_model("resnet20"), "resnet20", steps=2).assert_exact("")


@pytest.mark.parametrize("options", list(OPTIMIZERS)[1:])
@pytest.mark.parametrize("name", ["simple-cnn", "resnet18", "resnet50"])
def test_the_cpu_follows_fp64_about_as_closely_as_pytorchs_fp32(colour, tmp_path, name, options):
    assert_about_as_close(Comparison(colour, tmp_path, calm_model(name), name), options)


def test_grouped_convolutions_train_as_pytorchs(colour, tmp_path):
    name = "resnext50_32x4d"
    assert_about_as_close(Comparison(colour, tmp_path, calm_model(name), name), list(OPTIMIZERS)[1])


def test_relus_that_cut_half_of_their_inputs_train_as_pytorchs(colour, tmp_path):
    model = calm_model("resnet20")
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.zero_()
    assert_about_as_close(
        Comparison(colour, tmp_path, model, "resnet20", steps=1), list(OPTIMIZERS)[1]
    )


def test_a_tie_explains_a_difference_and_nothing_else_does(colour, tmp_path):
    comparison = Comparison(colour, tmp_path, calm_model("simple-cnn"), "simple-cnn")
    with Ties() as ties:
        exact = comparison.theirs()[1]

    def misfit_of(state):
        def misfit():
            errors = comparison.errors(state, comparison.theirs()[1])
            return {key: error for key, error in errors.items() if error > 1e-5}

        return misfit

    for first_of_a_step in (1, 2):  # a ReLU, and then a max-pool
        own = [tie for tie in sorted(ties.found)[:MOST_TRIED] if tie.call % 5 == first_of_a_step]
        for tie in own:
            with Ties([tie]):
                misfit = misfit_of(comparison.theirs()[1])
            if misfit():
                break
        assert misfit()
        assert not settle(misfit)
    assert settle(misfit_of(exact | {"conv1.weight": exact["conv1.weight"] * 1.00001}))


def assert_about_as_close(comparison, options):
    run = comparison.ours(f"--device cpu {options}")
    losses, exact = comparison.theirs(OPTIMIZERS[options])
    assert run.losses[0] == pytest.approx(losses[0], abs=1e-4)
    theirs = comparison.errors(comparison.theirs(OPTIMIZERS[options], torch.float32)[1], exact)
    weights = weights_of(run)

    def misfit(exact):
        ours = comparison.errors(weights, exact)
        return {key: error for key, error in ours.items() if not error < max(4 * theirs[key], 1e-3)}

    assert not (misfit(exact) and settle(lambda: misfit(comparison.theirs(OPTIMIZERS[options])[1])))
    shutil.rmtree(run.folder)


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
