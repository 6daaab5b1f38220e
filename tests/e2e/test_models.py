"""A user's own model from a TOML file."""

import json

import pytest
from harness import assert_refused, convoy, read_safetensors, succeed, train, train_line
from oracle import Comparison, drawn_for_dropout, torch

nn = torch.nn
F = nn.functional

EVERY_KIND = """\
layers = [
  { type = "conv", channels = 16, size = 5, stride = 2, padding = 1 },
  { type = "maxpool", size = 3, stride = 2, padding = 1 },
  { type = "norm" }, { type = "relu" },
  { type = "residual", layers = [
    { type = "conv", channels = 24, stride = 2, groups = 4 }, { type = "norm" }, { type = "relu" },
    { type = "conv", channels = 24, size = 1 }, { type = "norm" },
  ] },
  { type = "residual", name = "pre", relu = false, layers = [
    { type = "norm" }, { type = "relu" }, { type = "conv", channels = 24, bias = false },
  ] },
  { type = "avgpool", size = 3, stride = 2, padding = 1 },
  { type = "linear", channels = 10 }, { type = "relu" }, { type = "dropout", p = 0.25 },
  { type = "linear", name = "head" }, { type = "scale", factor = 0.5 },
]
"""


def kept_by_dropout(place, p):
    """Of the ten features of the sample at that place in the first epoch, with seed 0."""
    draws = [drawn_for_dropout(0, 4 * place + i // 4) >> 16 * (i % 4) & 0xFFFF for i in range(10)]
    return [draw >= p * 2**16 for draw in draws]


class EveryKind(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = 0
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 5, 2, 1), nn.BatchNorm2d(16)
        self.res1 = nn.ModuleDict(
            {
                "conv1": nn.Conv2d(16, 24, 3, 2, 1, groups=4, bias=False),
                "bn1": nn.BatchNorm2d(24),
                "conv2": nn.Conv2d(24, 24, 1, bias=False),
                "bn2": nn.BatchNorm2d(24),
                "downsample": nn.Sequential(
                    nn.Conv2d(16, 24, 1, 2, bias=False), nn.BatchNorm2d(24)
                ),
            }
        )
        self.pre = nn.ModuleDict(
            {"bn1": nn.BatchNorm2d(24), "conv1": nn.Conv2d(24, 24, 3, 1, 1, bias=False)}
        )
        self.fc1, self.head = nn.Linear(24 * 3 * 3, 10), nn.Linear(10, 6)

    def forward(self, x):
        x, r = self.bn1(F.max_pool2d(self.conv1(x), 3, 2, 1)).relu(), self.res1
        x = (r.bn2(r.conv2(r.bn1(r.conv1(x)).relu())) + r.downsample(x)).relu()
        x = x + self.pre.conv1(self.pre.bn1(x).relu())
        x = self.fc1(F.avg_pool2d(x, 3, 2, 1).flatten(1)).relu()
        if self.training:
            kept = torch.tensor([kept_by_dropout(self.seen + i, 0.25) for i in range(len(x))])
            assert 0.5 < kept.double().mean() < 1
            x, self.seen = x * kept / 0.75, self.seen + len(x)
        return 0.5 * self.head(x)


def test_every_kind_of_layer_trains_as_in_pytorch(colour, tmp_path):
    (tmp_path / "net.toml").write_bytes(("\ufeff" + EVERY_KIND.replace("\n", "\r\n")).encode())
    torch.manual_seed(0)
    comparison = Comparison(colour, tmp_path, EveryKind(), tmp_path / "net.toml")
    # The decay moves conv1's bias, whose gradient the norm makes zero.
    exact = comparison.assert_exact(
        "--weight-decay 0.1",
        optimizer=lambda m: torch.optim.SGD(m.parameters(), 0.01, 0.9, weight_decay=0.1),
    )
    fast = comparison.ours("--weight-decay 0.1 --device cpu --recompute", out="cpu")
    assert fast.losses == pytest.approx(exact.losses, abs=1e-5)
    assert fast.evals[0]["loss"] == pytest.approx(exact.evals[0]["loss"], abs=1e-5)


def test_the_description_travels_with_the_weights(colour, tmp_path):
    path = tmp_path / "net.toml"
    path.write_text(EVERY_KIND)
    run = train(colour, tmp_path / "run", "--epochs 1 --batch-size 8", path)
    assert read_safetensors(run.folder / "model.safetensors")[1]["model_toml"] == EVERY_KIND

    longer = train_line(colour, run.folder, "--epochs 2 --batch-size 8", path)
    path.write_text(EVERY_KIND.replace("0.5", "0.25"))
    assert_refused(convoy(*longer), "describes another model")
    path.write_text("# Comments are free.\n" + EVERY_KIND)
    run = train(colour, run.folder, "--epochs 2 --batch-size 8", path)

    path.unlink()
    result = succeed(convoy("eval", "--data", colour, "--weights", run.folder, "--json"))
    assert json.loads(result.stdout)["loss"] == pytest.approx(run.evals[-1]["loss"], rel=1e-5)
    for start in ("--init", "--resume-from"):
        line = ["train", "--data", colour, "--out", tmp_path / start, start, run.folder]
        succeed(convoy(*line, "--epochs", 3, "--batch-size", 8))
        succeed(convoy(*line, "--epochs", 4, "--batch-size", 8))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{ type = "conv", chanels = 8 }', ["did you mean channels?"]),
        ('{ type = "convolution" }', ["unknown type", "conv"]),
        ('{ type = "conv", channels = 0 }', ["channels is 0"]),
        ('{ type = "conv", channels = 8, size = 41, padding = 0 }', ["window of conv2", "36x44x8"]),
        ('{ type = "conv", channels = 12, groups = 8 }', ["36x44x8", "groups"]),
        (
            '{ type = "residual", layers = [{ type = "conv", channels = 8, padding = 0 }] }',
            ["34x42x8", "36x44x8"],
        ),
        ('{ type = "linear", channels = 7 }', ["1x1x7", "1x1x6"]),
        ('{ type = "relu" ', []),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_the_shapes(colour, tmp_path, line, words):
    path = tmp_path / "net.toml"
    path.write_text(f'layers = [\n{{ type = "conv", channels = 8 }},\n{line}\n]\n')
    result = convoy(*train_line(colour, tmp_path / "run", "--batch-size 8", path))
    assert_refused(result, path, "line 3", *words)
    assert not (tmp_path / "run").exists()
