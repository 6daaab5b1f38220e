"""convoy.capture, to_torch and to_onnx. tests/families.py goes through all of timm's families."""

import copy
import json

import pytest
from capturing import assert_follows, without_randomness, write_shards
from harness import ROOT, assert_refused, read_safetensors, train, train_line
from harness import convoy as program
from oracle import MEAN, STD, load_file, samples, torch
from package import convoy

timm = pytest.importorskip("timm", reason="needs timm: scripts/install-pytorch")
onnx = pytest.importorskip("onnx", reason="needs ONNX: scripts/install-pytorch")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs ONNX: scripts/install-pytorch")

import h5py  # noqa: E402
import modules  # noqa: E402
from modules import CLASSES, MODULES, SHAPE, Net, conv  # noqa: E402

nn, F = torch.nn, torch.nn.functional


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("capture") / "data", SHAPE, CLASSES)


def model_text(path):
    return read_safetensors(path)[1]["model_toml"]


def assert_exports_agree(weights, shards, folder, module=None):
    """With the program's own logits, and at other batches with each other."""
    convoy.evaluate(weights=weights, data=shards, save=folder / "saved.h5")
    with h5py.File(folder / "saved.h5") as saved:
        logits = torch.tensor(saved["logits"][:])
    rebuilt = convoy.to_torch(weights)
    mean, std = (torch.tensor(rebuilt.preprocessing[key]).view(-1, 1, 1) for key in ("mean", "std"))
    images = ((samples(shards, "val")[0] * STD + MEAN - mean) / std).float().contiguous()
    onnx.checker.check_model(convoy.to_onnx(weights, folder / "model.onnx"), full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    close = {"rtol": 1e-3, "atol": 1e-4 * logits.abs().max().item()}
    for batch in (1, 3, len(images)):
        (theirs,) = session.run(["logits"], {"images": images[:batch].numpy()})
        torch.testing.assert_close(torch.tensor(theirs), logits[:batch], **close)
    for own in filter(None, (rebuilt, module)):
        torch.testing.assert_close(own.eval()(images), logits, **close)
    rebuilt.load_state_dict(load_file(weights), strict=True)


@pytest.mark.parametrize("name", MODULES)
def test_a_module_follows_pytorchs_step_and_goes_anywhere(shards, tmp_path, name):
    torch.manual_seed(0)
    module = without_randomness(MODULES[name]())
    run = assert_follows(module, shards, tmp_path, "--device reference")
    assert_exports_agree(run.folder / "model.safetensors", shards, tmp_path, module)


@pytest.mark.parametrize("name", ["cbam", "frozen_in_part"])
def test_shared_and_frozen_tensors_on_two_ranks_with_every_rewrite(shards, tmp_path, name):
    torch.manual_seed(0)
    options = (
        "--device reference --sync-bn --recompute --fusion all"
        if "frozen" in name
        else "--device cpu --accumulate 2"
    )
    assert_follows(MODULES[name](), shards, tmp_path, options, ranks=2)


def test_timms_layers(shards, tmp_path):
    torch.manual_seed(0)
    layers = timm.layers
    module = nn.Sequential(
        layers.Conv2dSame(3, 16, 3, stride=2),
        layers.ScaledStdConv2d(16, 16, 3, groups=2, gamma=1.7),
        layers.StdConv2d(16, 16, 1),
        layers.SplitAttn(16),
        layers.EvoNorm2dS0(16, groups=4),
        layers.grn.GlobalResponseNorm(16, channels_last=False),
        layers.BlurPool2d(16),
        layers.ClassifierHead(16, CLASSES),
    )
    run = assert_follows(without_randomness(module), shards, tmp_path, "--device reference")
    assert_exports_agree(run.folder / "model.safetensors", shards, tmp_path, module)
    text = model_text(tmp_path / "start.safetensors")
    assert all(words in text for words in ('padding = "same"', "standardize", "blurpool"))


def test_a_captured_resnet_is_the_built_in_one_and_takes_any_size(colour, tmp_path):
    module = timm.create_model("resnet18", num_classes=CLASSES).eval()
    before = copy.deepcopy(module.state_dict())
    start = convoy.capture(module, (3, 64, 64), tmp_path / "start.safetensors")
    assert not module.training
    assert all(torch.equal(before[key], own) for key, own in module.state_dict().items())
    (tmp_path / "captured.toml").write_text(model_text(start))
    plans = [
        json.loads(program("plan", "--json", "--gpu=a100", "--model", own).stdout)
        for own in ("resnet18", tmp_path / "captured.toml")
    ]
    assert plans[0] == plans[1]
    run = train(colour, tmp_path / "run", f"--init {start} --max-steps 1 --batch-size 4", None)
    metadata = read_safetensors(run.folder / "model.safetensors")[1]
    assert json.loads(metadata["image_shape"]) == [3, 64, 64]
    assert json.loads(metadata["mean"]) == list(module.pretrained_cfg["mean"])


def test_dropouts_keep_their_probabilities(tmp_path):
    def old_drop_path(m, x):
        mask = (0.6 + torch.rand(len(x), 1, 1, 1, dtype=x.dtype)).floor_()
        return m.path(
            m.channels(F.dropout(x.div(0.6) * mask if m.training else x, 0.1, m.training))
        )

    module = Net(old_drop_path, path=timm.layers.DropPath(0.2), channels=nn.Dropout2d(0.3))
    text = model_text(convoy.capture(module, SHAPE, tmp_path / "start.safetensors"))
    for kind, p in (("drop_path", 0.4), ("dropout", 0.1), ("dropout", 0.3), ("drop_path", 0.2)):
        assert any(f'"{kind}"' in line and f"p = {p}" in line for line in text.splitlines()), text


def test_what_depends_on_the_size_is_refused_at_another(shards, tmp_path):
    class Branching(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = conv(3, CLASSES)

        def forward(self, x):
            return self.conv(F.avg_pool2d(x, 2) if x.shape[-1] > 20 else x).mean((2, 3))

    start = convoy.capture(Branching(), SHAPE, tmp_path / "start.safetensors")
    line = train_line(shards, tmp_path / "run", f"--init {start} --max-steps 1", None)
    for options in (["--image-size=24"], ["--eval-size=24"]):
        assert_refused(program(*line, *options), "only for 12x10", "capture its module again")


def test_the_data_gives_mean_and_std_and_another_count_of_classes_a_new_classifier(
    shards, tmp_path
):
    module = nn.Sequential(
        conv(3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 11)
    )
    start = convoy.capture(module, SHAPE, tmp_path / "start.safetensors")
    result = program(*train_line(shards, tmp_path / "run", f"--init {start} --max-steps 1", None))
    assert "replaced the classifier, since the file has 11 classes" in result.stderr
    rebuilt = convoy.to_torch(tmp_path / "run")
    assert (
        rebuilt.preprocessing["mean"]
        == json.loads(program("inspect", shards, "--json").stdout)["mean"]
    )
    assert rebuilt.get_submodule("4").out_features == CLASSES


def test_a_run_with_constants_and_aliases_resumes_with_a_moving_average(shards, tmp_path):
    module = MODULES["frozen_in_part"]()
    module.again = nn.BatchNorm2d(8, affine=False)
    options = {"init": convoy.capture(module, SHAPE, tmp_path / "start.safetensors"), "ema": 0.5}
    options |= {"data": shards, "optimizer": "adamw", "schedule": "constant"}
    whole = convoy.train(out=tmp_path / "whole", epochs=2, **options)
    for epochs in (1, 2):
        parts = convoy.train(out=tmp_path / "parts", epochs=epochs, **options)
    assert parts.weights.read_bytes() == whole.weights.read_bytes()
    ours = load_file(whole.weights)
    assert torch.equal(ours["twice.0.weight"], ours["b.0.weight"])
    for key in ("stem.weight", "b.1.weight", "spare.0.bias", "steps"):
        assert torch.equal(ours[key], module.state_dict()[key].float()), key


def test_a_second_capture_is_the_same_file_whose_model_can_be_printed(tmp_path):
    module = MODULES["classic"]()
    files = [convoy.capture(module, SHAPE, tmp_path / f"{i}.safetensors") for i in range(2)]
    assert files[0].read_bytes() == files[1].read_bytes()
    assert program("model", files[0]).stdout == model_text(files[0])


def test_named_classes_keep_their_order_and_objects_are_no_paths(shards, tmp_path):
    module, names = MODULES["classic"](), [str(i) for i in range(CLASSES)]
    start = convoy.capture(module, SHAPE, tmp_path / "start.safetensors", classes=names[::-1])
    options = {"data": shards, "init": start, "out": tmp_path / "run", "max_steps": 1}
    for other, words in (
        ({}, "in the module's order"),
        ({"init": module}, "convoy.capture"),
        ({"data": [(0, 1)]}, "convoy.pack"),
    ):
        with pytest.raises(convoy.InputError, match=words):
            convoy.train(**options | other)
    convoy.capture(module, SHAPE, start, classes=names)
    run = convoy.train(**options, shuffle=False)
    assert convoy.evaluate(data=shards, weights=run)["top1"] == run.evals[-1]["top1"]


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 1.0

    @staticmethod
    def backward(ctx, dy):
        return -dy


def attention(m, x):
    tokens = x.flatten(2)
    return tokens @ (tokens.transpose(1, 2) @ tokens).softmax(-1)


@pytest.mark.parametrize(
    ("body", "parts", "words"),
    [
        (
            lambda m, x: m.up(x),
            {"up": nn.ConvTranspose2d(8, 8, 2)},
            ["conv_transpose2d", "up (ConvTranspose2d)"],
        ),
        (lambda m, x: x.cumsum(1), {}, ["cumsum", "modules.py:"]),
        (attention, {}, ["matmul", "attention"]),
        (lambda m, x: x - x.mean(0), {}, ["mean", "mixes the samples"]),
        (lambda m, x: x + torch.randn_like(x), {}, ["randn_like"]),
        (lambda m, x: x * x.detach(), {}, ["detach", "gradient"]),
        (
            lambda m, x: x if x.sum() > 0 else -x,
            {},
            ["depends on a tensor's values", "test_capture.py:"],
        ),
        (lambda m, x: m.bn(m.bn(x)), {"bn": nn.BatchNorm2d(8)}, ["running statistics"]),
        (lambda m, x: x + m.seen.add_(1), {"seen": torch.zeros(1)}, ["changes seen"]),
        (lambda m, x: Reversal.apply(x), {}, ["the gradient of stem.bias"]),
        (lambda m, x: x / len(x), {}, ["in training", "the output"]),
        (lambda m, x: F.dropout(x), {}, ["in evaluation", "training=self.training"]),
    ],
)
def test_what_cannot_be_expressed_is_refused_and_nothing_is_written(tmp_path, body, parts, words):
    with pytest.raises(convoy.CaptureError) as error:
        convoy.capture(Net(body, **parts), SHAPE, tmp_path / "start.safetensors")
    assert all(word in str(error.value) for word in words), error.value
    assert not list(tmp_path.iterdir())


def test_slips_are_named(tmp_path):
    path = tmp_path / "start.safetensors"
    for module, shape, words in (
        (
            modules.Classic(),
            (3, 32, 32),
            "cannot be traced on images of .3, 32, 32.|mixes the samples",
        ),
        (modules.Classic(), (1, *SHAPE), "give one image's"),
        (conv(3), SHAPE, "a row of logits"),
        (nn.Sequential(modules.Classic(), nn.Softmax(1)), SHAPE, "ends in a softmax"),
        (nn.Sequential(modules.Classic(), nn.Sigmoid(), nn.Flatten()), SHAPE, "ends in a sigmoid"),
        (nn.DataParallel(modules.Classic()), SHAPE, "the one inside"),
    ):
        with pytest.raises(convoy.InputError, match=words):
            convoy.capture(module, shape, path)
    path.write_text("precious")
    for call in (
        lambda: convoy.capture(modules.Classic(), SHAPE, path),
        lambda: convoy.to_onnx(None, path, model="resnet20"),
    ):
        with pytest.raises(convoy.InputError, match="no earlier output"):
            call()
    assert path.read_text() == "precious"


EVERY_OTHER_LAYER = """layers = [
  { type = "conv", channels = 8, size = [2, 3], padding = [0, 2, 1, 0], dilation = [2, 1] },
  { type = "group_norm", groups = 2 }, { type = "gelu" }, { type = "layer_norm" },
  { type = "linear", channels = 12, flatten = false }, { type = "hardswish" },
  { type = "maxpool", size = 2, stride = 1, padding = "same" },
  { type = "leaky_relu", slope = 0.2 },
  { type = "avgpool", size = 3, stride = 2, padding = [1, 0, 0, 1], ceil = true },
  { type = "avgpool", size = 2, stride = 1, padding = "same", count_padding = false },
  { type = "residual", layers = [{ type = "conv", channels = 8, stride = 2 }, { type = "norm" },
    { type = "layer_scale", initial = 0.5 }, { type = "drop_path", p = 0.1 }] },
  { type = "avgpool", at_least = 4 }, { type = "blurpool", size = 4 }, { type = "hardsigmoid" },
  { type = "dropout" }, { type = "linear" },
]"""


@pytest.mark.parametrize(
    "model", ["own.toml", "mobilenetv3_small_100", ROOT / "recipes/models/resnet9.toml"]
)
def test_model_files_and_built_in_models_go_anywhere(colour, tmp_path, model):
    (tmp_path / "own.toml").write_text(EVERY_OTHER_LAYER)
    model = tmp_path / model if model == "own.toml" else model
    run = convoy.train(data=colour, model=model, out=tmp_path / "run", max_steps=2, batch_size=4)
    assert_exports_agree(run.weights, colour, tmp_path)
    metadata = {own.key: own.value for own in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert json.loads(metadata["classes"]) == list("012345")
    assert json.loads(metadata["image_shape"]) == [3, 36, 44]


def test_to_torch_takes_a_model_file_alone_and_pytorchs_files(tmp_path):
    (tmp_path / "own.toml").write_text(EVERY_OTHER_LAYER)
    module = convoy.to_torch(tmp_path / "own.toml", image_size=(20, 24), channels=1, num_classes=4)
    assert module.train()(torch.rand(2, 1, 20, 24)).shape == (2, 4)
    theirs = timm.create_model("regnety_008", num_classes=3).eval()
    torch.save(without_randomness(theirs).state_dict(), tmp_path / "theirs.pth")
    (tmp_path / "theirs.pth").chmod(0o600)
    images = torch.rand(1, 3, 40, 56)
    torch.testing.assert_close(convoy.to_torch(tmp_path / "theirs.pth")(images), theirs(images))
    assert (
        convoy.to_onnx(tmp_path / "theirs.pth", tmp_path / "own.onnx").stat().st_mode & 0o077 == 0
    )
