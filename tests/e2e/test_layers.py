"""Model files with every modern layer, against the same in PyTorch, and under each technique."""

import pytest
from harness import assert_refused, assert_same_run, convoy, saved_steps, succeed, train, train_line
from oracle import Comparison, torch, weights_of

timm = pytest.importorskip("timm", reason="needs timm: scripts/install-pytorch")
nn = torch.nn
F = nn.functional

MODERN = """\
layers = [
  { type = "layer_scale", initial = 0.9 },
  { type = "conv", channels = 10, size = [3, 5], stride = [2, 1], padding = [0, 1, 3, 2] },
  { type = "norm", eps = 1e-3, momentum = 0.01 }, { type = "hardswish" },
  { type = "blurpool" },
  { type = "conv", channels = 15, groups = 5, dilation = [2, 1] },
  { type = "group_norm", groups = 3, eps = 1e-4 }, { type = "leaky_relu", slope = 0.2 },
  { type = "conv", groups = "depthwise", stride = 2, padding = "same" }, { type = "relu6" },
  { type = "mixer", name = "mixers", repeat = 2, act = "gelu" },
  { type = "block", name = "halves", layers = [
    { type = "split", name = "left", sizes = [4, 11], part = 0 },
    { type = "split", from = "input", sizes = [4, 11], part = 1 },
    { type = "conv", name = "right", channels = 3, size = 1 },
    { type = "conv", name = "spot", from = "left", channels = 1 }, { type = "sigmoid" },
    { type = "multiply", from = ["previous", "input"] },
    { type = "concat", from = ["right", "previous", "left"] },
  ] },
  { type = "maxpool", size = [2, 3], stride = 2, ceil = true },
  { type = "avgpool", size = 3, stride = 2, padding = 1, ceil = true, count_padding = false },
  { type = "avgpool", output = [3, 3] },
  { type = "avgpool", size = 2, ceil = true },
  { type = "linear" },
]

[blocks.mixer]
type = "residual"
relu = false
defaults = { inner = 7 }
layers = [
  { type = "layer_norm", eps = 1e-6 },
  { type = "linear", channels = "$inner", flatten = false }, { type = "$act" },
  { type = "conv", name = "body", channels = 15 }, { type = "norm", name = "normed" },
  { type = "avgpool", global = true }, { type = "silu" }, { type = "hardsigmoid" },
  { type = "multiply", from = ["normed", "previous"] },
]
"""


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln1, self.fc1 = nn.LayerNorm(15, 1e-6), nn.Linear(15, 7)
        self.body, self.normed = nn.Conv2d(7, 15, 3, 1, 1, bias=False), nn.BatchNorm2d(15)

    def forward(self, x):
        y = F.gelu(self.fc1(self.ln1(x.permute(0, 2, 3, 1)))).permute(0, 3, 1, 2)
        y = self.normed(self.body(y))
        # PyTorch's own hardsigmoid has its sixth in fp32.
        return x + y * F.relu6(F.silu(y.mean((2, 3), keepdim=True)) + 3) / 6


class Modern(nn.Module):
    def __init__(self):
        super().__init__()
        self.gamma1 = nn.Parameter(torch.rand(3) + 0.5)
        self.conv1 = nn.Conv2d(3, 10, (3, 5), (2, 1), bias=False)
        self.bn1, self.blur = nn.BatchNorm2d(10, 1e-3, 0.01), timm.layers.BlurPool2d(10)
        self.conv2 = nn.Conv2d(10, 15, 3, 1, (2, 1), (2, 1), 5)
        self.gn1 = nn.GroupNorm(3, 15, 1e-4)
        self.conv3 = timm.layers.Conv2dSame(15, 15, 3, 2, groups=15)
        self.mixers = nn.Sequential(Mixer(), Mixer())
        self.halves = nn.ModuleDict(
            {"right": nn.Conv2d(11, 3, 1), "spot": nn.Conv2d(4, 1, 3, 1, 1)}
        )
        self.fc1 = nn.Linear(22 * 2 * 2, 6)

    def forward(self, x):
        x = self.conv1(F.pad(x * self.gamma1[:, None, None], (3, 2, 0, 1)))
        x = F.leaky_relu(self.gn1(self.conv2(self.blur(F.hardswish(self.bn1(x))))), 0.2)
        x = self.mixers(F.relu6(self.conv3(x)))
        left, right = x.split([4, 11], 1)
        x = torch.cat([self.halves.right(right), self.halves.spot(left).sigmoid() * x, left], 1)
        x = F.avg_pool2d(F.max_pool2d(x, (2, 3), 2, ceil_mode=True), 3, 2, 1, True, False)
        return self.fc1(F.avg_pool2d(F.adaptive_avg_pool2d(x, 3), 2, ceil_mode=True).flatten(1))


@pytest.fixture
def comparison(colour, tmp_path):
    (tmp_path / "net.toml").write_text(MODERN)
    torch.manual_seed(0)
    model = Modern()
    for tensor in model.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    return Comparison(colour, tmp_path, model, tmp_path / "net.toml")


def test_every_modern_layer_trains_as_in_pytorch(comparison):
    exact = comparison.assert_exact("")
    for index, options in enumerate(["", "--fusion none", "--recompute --threads 1"]):
        fast = comparison.ours(f"--device cpu {options}", out=f"cpu{index}")
        assert fast.losses == pytest.approx(exact.losses, abs=1e-5)
        assert fast.evals[0]["loss"] == pytest.approx(exact.evals[0]["loss"], abs=1e-5)
        assert max(comparison.errors(weights_of(fast), weights_of(exact)).values()) < 1e-3


@pytest.mark.parametrize("fusion", ["all", "none"])
def test_three_ranks_with_synchronised_norms_are_one(comparison, fusion):
    comparison.assert_exact(f"--sync-bn --recompute --fusion {fusion}", ranks=3)


def test_micro_batches_are_pytorchs_accumulation(comparison):
    def in_halves(model, x, y):
        return F.cross_entropy(torch.cat([model(half) for half in x.chunk(2)]), y)

    comparison.assert_exact("--accumulate 2", loss=in_halves)


def test_a_frozen_stage_keeps_its_weights_and_statistics(comparison):
    for name, child in comparison.model.named_children():
        if name not in ("halves", "fc1"):
            child.eval().requires_grad_(False)
    comparison.model.gamma1.requires_grad_(False)
    comparison.assert_exact("--freeze mixers")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_run_with_drop_path_resumes_bit_for_bit(colour, tmp_path, precision):
    path = tmp_path / "net.toml"
    path.write_text(MODERN)
    options = f"--batch-size 8 --epochs 2 --precision {precision} --drop-path 0.4 --dropout 0.2"
    options += " --layer-decay 0.9 --checkpoint-every 4 --keep-last 9"
    whole = train(colour, tmp_path / "whole", options, path)
    again = train(colour, tmp_path / "again", options, path)
    for step in set(saved_steps(again.folder)) - {4}:
        (again.folder / f"checkpoints/step-{step}.safetensors").unlink()
    result = succeed(convoy(*train_line(colour, again.folder, options, path)))
    assert "after step 4" in result.stderr
    assert_same_run(again.folder, whole)


def test_a_max_pool_may_cover_a_map_of_any_size(colour, tmp_path):
    class Pooled(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.fc1 = nn.Conv2d(3, 5, 3, 1, 1), nn.Linear(10, 6)

        def forward(self, x):
            x = F.adaptive_avg_pool2d(self.conv1(x), (20, 300)).relu()
            pools = (F.adaptive_max_pool2d(x, 1), F.adaptive_avg_pool2d(x, 1))
            return self.fc1(torch.cat(pools, 1).flatten(1))

    (tmp_path / "net.toml").write_text("""layers = [
      { type = "conv", channels = 5 }, { type = "avgpool", output = [20, 300] },
      { type = "relu", name = "map" }, { type = "maxpool", name = "most", global = true },
      { type = "avgpool", from = "map", global = true },
      { type = "concat", from = ["most", "previous"] }, { type = "linear" }]""")
    torch.manual_seed(0)
    Comparison(colour, tmp_path, Pooled(), tmp_path / "net.toml", steps=1).assert_exact("")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{ type = "add" }', ["two values", "from"]),
        ('{ type = "relu", from = ["input", "previous"] }', ["one value"]),
        ('{ type = "add", from = ["later", "previous"] }', ["no earlier layer is called 'later'"]),
        ('{ type = "multiply", from = ["input", "previous"] }', ["36x36x3", "36x36x8"]),
        ('{ type = "maxpool" }, { type = "concat", from = ["conv1", "previous"] }', ["18x18x8"]),
        ('{ type = "relu" }, { type = "silu", from = "conv1" }', ["nothing takes"]),
        ('{ type = "split", sizes = [3, 4], part = 0 }', ["8 channels"]),
        ('{ type = "group_norm", groups = 3 }', ["8 channels", "3"]),
        ('{ type = "norm", eps = 0 }', ["eps"]),
        ('{ type = "conv", channels = 8, padding = [1, 2, 3] }', ["top, bottom"]),
        ('{ type = "conv", channels = "$wide" }', ["$wide", "[blocks]"]),
        ('{ type = "conv", channels = "8" }', ["a number"]),
        ('{ type = "flatten" }', ["remove this layer"]),
        ('{ type = "split", parts = 2, sizes = [4, 4], part = 0 }', ["one of the two"]),
        ('{ type = "relu", name = "input" }, { type = "silu", from = "input" }', ["rename"]),
        (
            '{ type = "conv", channels = 8 }, { type = "norm" }, '
            '{ type = "add", from = ["conv2", "previous"] }',
            ['bias = "always" or false'],
        ),
        (
            '{ type = "residual", layers = [{ type = "relu" }], shortcut = [{ type = "norm" }] }',
            ["its shortcut is the identity"],
        ),
        ('{ type = "own" }', ["width is missing"]),
        ('{ type = "own", widht = 3 }', ["did you mean width?"]),
        ('{ type = "own", width = 0 }', ["line 7", "channels is 0"]),
        ('{ type = "own", width = 8, repeat = 1500 }', ["at most 2000"]),
    ],
)
def test_a_mistake_in_a_graph_is_reported_with_its_line(tmp_path, line, words):
    path = tmp_path / "net.toml"
    path.write_text(
        f'layers = [\n{{ type = "conv", channels = 8 }},\n{line},\n{{ type = "linear" }}\n]\n'
        '[blocks.own]\nlayers = [{ type = "conv", channels = "$width" }, { type = "relu" }]\n'
    )
    result = convoy("plan", "--model", path, "--image-size", 36)
    assert_refused(result, path, "line 3", *words)


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ('[blocks.own]\nlayers = [{ type = "own" }]', "none may use itself"),
        ('[blocks.conv]\nlayers = [{ type = "relu" }]', "rename the block"),
        ('[blocks.own]\nlayers = [{ type = "relu" }]\ndefaults = { stride = 2 }', '"$stride"'),
        ('[blocks.own]\nlayers = [{ type = "conv", channels = "$c*4" }]', "no arithmetic"),
    ],
)
def test_a_mistake_in_a_named_block_is_refused(tmp_path, blocks, words):
    path = tmp_path / "net.toml"
    path.write_text(f'layers = [{{ type = "own" }}]\n{blocks}\n')
    assert_refused(convoy("plan", "--model", path), path, words)
