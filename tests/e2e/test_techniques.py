"""Each piece of the recipes against its formula, or against PyTorch."""

import copy
import json
import re

import pytest
from harness import (
    Run,
    assert_refused,
    assert_same_run,
    convoy,
    make_shards,
    succeed,
    train,
    train_line,
)
from oracle import BATCH, Comparison, calm_model, load, samples, torch, weights_of

nn = torch.nn
cross_entropy = nn.functional.cross_entropy

TINY = """layers = [
  { type = "conv", channels = 8, stride = 2 }, { type = "norm" }, { type = "relu" },
  { type = "conv", channels = 8, stride = 2 }, { type = "norm" }, { type = "relu" },
  { type = "avgpool", global = true }, { type = "linear" },
]"""


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8)
        self.conv2, self.bn2 = nn.Conv2d(8, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8)
        self.fc1 = nn.Linear(8, 6)

    def forward(self, x):
        x = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())).relu()
        return self.fc1(x.mean((2, 3)))


@pytest.fixture
def comparison(colour, tmp_path):
    torch.manual_seed(0)
    (tmp_path / "tiny.toml").write_text(TINY)
    return Comparison(colour, tmp_path, Tiny(), tmp_path / "tiny.toml")


def test_the_rate_grows_with_the_global_batch(comparison):
    comparison.assert_exact("--lr 0.005 --base-batch 4")


def test_gradients_are_clipped_as_clip_grad_norm_does(comparison):
    norms = []

    def clip(model):
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.1))

    comparison.assert_exact("--clip-grad-norm 0.1", before=clip)
    assert min(norms) > 0.1


def test_lars_scales_each_filters_step_by_its_norm(comparison):
    def adapt(model):
        for p in (p for p in model.parameters() if p.ndim > 1):
            trust = 0.02 * p.norm() / (p.grad.norm() + 0.1 * p.norm())
            p.grad = (trust * (p.grad + 0.1 * p)).detach()

    options = "--optimizer lars --lr 0.01 --trust 0.02 --weight-decay 0.1 --no-decay-on-norm"
    comparison.assert_exact(options, before=adapt)


def test_the_classifier_has_its_own_rate(comparison):
    def optimizer(model):
        body = [p for name, p in model.named_parameters() if not name.startswith("fc1")]
        groups = [{"params": body}, {"params": model.fc1.parameters(), "lr": 0.1}]
        return torch.optim.SGD(groups, 0.01, 0.9)

    comparison.assert_exact("--head-lr 0.1", optimizer=optimizer)


def test_frozen_stages_keep_their_weights_and_statistics(comparison):
    comparison.model.conv1.requires_grad_(False)
    comparison.model.bn1.requires_grad_(False).eval()
    comparison.assert_exact(
        "--freeze conv1 --weight-decay 0.1",
        optimizer=lambda m: torch.optim.SGD(m.parameters(), 0.01, 0.9, weight_decay=0.1),
    )


def test_smoothing_and_class_weights_are_cross_entropys_on_any_ranks(comparison):
    weights = torch.tensor([1, 2, 3, 0.5, 1, 4]).double()
    comparison.assert_exact(
        "--label-smoothing 0.1 --class-weights 1,2,3,0.5,1,4 --sync-bn",
        ranks=2,
        loss=lambda model, x, y: cross_entropy(model(x), y, weights, label_smoothing=0.1),
    )


def test_balanced_weights_are_inverse_to_the_counts(tmp_path):
    data = make_shards(tmp_path, train=9, test=0)  # three classes have two samples, and three one
    losses = [
        train(data, tmp_path / str(i), f"--max-steps 2 --batch-size 8 {options}").losses
        for i, options in enumerate(["--class-weights balanced", "--class-weights 1,1,1,2,2,2", ""])
    ]
    assert losses[0] == pytest.approx(losses[1], abs=1e-6)
    assert losses[0] != pytest.approx(losses[2], abs=1e-4)


def test_the_moving_average_is_what_is_evaluated_and_saved(comparison):
    utils = torch.optim.swa_utils

    def blend(averages, weights, earlier):
        updates = int(earlier) + 1
        utils.get_ema_multi_avg_fn(min(0.26, (1 + updates) / (10 + updates)))(
            averages, weights, earlier
        )

    model = copy.deepcopy(comparison.model).double()
    average = utils.AveragedModel(model, multi_avg_fn=blend, use_buffers=True)
    comparison.theirs(after=average.update_parameters)
    run = comparison.ours("--device reference --ema 0.26")
    errors = comparison.errors(weights_of(run), average.module.state_dict())
    assert max(error for key, error in errors.items() if "batches" not in key) < 1e-7
    images, labels = samples(comparison.data, "val")
    loss = cross_entropy(average.eval()(images), labels)
    assert run.evals[0]["loss"] == pytest.approx(loss.item(), abs=1e-9)


def test_synchronised_norms_on_two_ranks_equal_one_rank_with_the_doubled_batch(colour, tmp_path):
    comparison = Comparison(colour, tmp_path, calm_model("resnet20"), "resnet20", steps=1)
    comparison.assert_exact("--sync-bn", ranks=2)
    apart = comparison.ours("", out="apart", ranks=2)
    joined = comparison.ours("--sync-bn", out="joined", ranks=2)
    assert joined.losses == pytest.approx(Run(tmp_path / "run").losses, abs=1e-5)
    assert apart.losses != pytest.approx(joined.losses, abs=1e-4)


def test_accumulation_equals_the_larger_batch(colour, tmp_path):
    comparison = Comparison(colour, tmp_path, calm_model("simple-cnn"), "simple-cnn")
    comparison.assert_exact("--accumulate 3", ranks=2)


def test_each_micro_batch_has_its_own_statistics(comparison):
    def in_halves(model, x, y):
        return cross_entropy(torch.cat([model(half) for half in x.chunk(2)]), y)

    comparison.assert_exact("--accumulate 2", loss=in_halves)


def plan(options):
    return succeed(convoy("plan", "--model", "resnet50", *options.split())).stdout


def test_accumulation_communicates_once_a_step():
    counts = [plan(f"--ranks 2 --accumulate {n}").count("AllReduce") for n in (1, 4)]
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_recomputing_gives_identical_bits(colour, tmp_path, precision):
    options = f"--max-steps 2 --batch-size {BATCH} --precision {precision} --dropout 0.2"
    kept = train(colour, tmp_path / "kept", options, "resnet50")
    train(colour, tmp_path / "again", f"{options} --recompute", "resnet50")
    assert_same_run(tmp_path / "again", kept)


def test_recomputing_halves_a_resnet50s_activations():
    def arena(options):
        value, unit = re.search(r"^arena +([\d.]+) (\w+)", plan(options), re.MULTILINE).groups()
        return float(value) * {"MiB": 1, "GiB": 1024}[unit]

    assert arena("--recompute") <= arena("") / 2


def test_zero_gamma_starts_each_block_as_its_shortcut(colour, tmp_path):
    run = train(colour, tmp_path, "--max-steps 1 --batch-size 8 --lr 0 --zero-gamma", "resnet50")
    gammas = {k: v for k, v in run.weights.items() if k.endswith(".weight") and v.ndim == 1}
    assert len(gammas) == 53
    for key, gamma in gammas.items():
        assert (gamma == (0 if ".bn3." in key else 1)).all(), key


def test_evaluation_may_have_another_size(colour, tmp_path):
    options = "--max-steps 1 --batch-size 8 --image-size 24 --eval-size 36"
    run = train(colour, tmp_path / "run", options, "resnet20")
    images, labels = samples(colour, "val", run)
    loss = cross_entropy(load(run, "resnet20").eval()(images[..., 4:40]), labels)
    assert run.evals[0]["loss"] == pytest.approx(loss.item(), rel=1e-4)
    result = succeed(convoy("eval", "--data", colour, "--weights", run.folder, "--json"))
    assert json.loads(result.stdout)["loss"] == pytest.approx(loss.item(), rel=1e-4)
    assert_refused(convoy(*train_line(colour, tmp_path / "flat", options)), "--eval-size")


EVERYTHING = (
    "--global-batch 12 --epochs 2 --optimizer lars --clip-grad-norm 1 --ema 0.9 --dropout 0.2 "
    "--mixup 0.4 --cutmix 1 --random-erasing 0.5 --trivial-augment --label-smoothing 0.1 "
    "--class-weights balanced --accumulate 2 --sync-bn --head-lr 2 --freeze conv1 --recompute "
    "--schedule cosine --checkpoint-every 1 --keep-last 9"
)


@pytest.mark.parametrize("ranks", [1, 2])
def test_resuming_is_exact_with_every_technique_and_without_the_init_file(comparison, ranks):
    line = [
        "train",
        "--data",
        comparison.data,
        "--model",
        comparison.name,
        "--init",
        comparison.start,
        *EVERYTHING.split(),
    ]
    whole, cut = comparison.folder / "whole", comparison.folder / "cut"
    succeed(convoy(*line, "--out", whole, ranks=ranks))
    succeed(convoy(*line, "--out", cut, ranks=ranks))
    for step in range(4, 9):
        (cut / f"checkpoints/step-{step}.safetensors").unlink()
    comparison.start.unlink()
    assert "resume after step 3" in succeed(convoy(*line, "--out", cut, ranks=ranks)).stderr
    assert_same_run(cut, Run(whole))
