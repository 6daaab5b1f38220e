"""Weights that come in: --init, `eval` and `predict`."""

import json

import h5py
import numpy as np
import pytest
from harness import ROOT, assert_refused, convoy, read_safetensors, succeed, train, train_line
from oracle import MEAN, STD, calm_model, load, samples, save, torch
from PIL import Image

from safetensors.torch import save_file  # isort: skip
from torchvision.transforms import v2  # isort: skip

STILL = "--max-steps 1 --batch-size 8 --lr 0"
TIMM = {
    "architecture": "resnet18",
    "pretrained_cfg": {
        "input_size": [3, 64, 64],
        "interpolation": "bicubic",
        "crop_pct": 0.9,
        "crop_mode": "center",
        "mean": [0.5, 0.4, 0.3],
        "std": [0.2, 0.25, 0.3],
    },
}


@pytest.fixture(scope="module")
def resnet():
    return calm_model("resnet18").eval()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Smooth pictures of unequal sizes, as an image folder with six classes."""
    folder = tmp_path_factory.mktemp("photos")
    generator = np.random.default_rng(0)
    for split, count in (("train", 12), ("val", 7)):
        for i in range(count):
            path = folder / split / "abcdef"[i % 6] / f"{i}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            coarse = Image.fromarray(generator.integers(0, 256, (9, 9, 3), np.uint8))
            coarse.resize(generator.integers(50, 150, 2).tolist(), Image.BICUBIC).save(path)
    succeed(convoy("pack", folder, folder.with_suffix(".shards")))
    return folder


def as_json(*arguments, **how):
    return json.loads(succeed(convoy(*arguments, "--json", **how)).stdout)


@pytest.mark.parametrize(
    ("prefix", "dtype"),
    [("", torch.float32), ("module.", torch.float16), ("module._orig_mod.", torch.bfloat16)],
)
def test_init_takes_weights_as_they_are_published(colour, tmp_path, resnet, prefix, dtype):
    state = {k: v.to(dtype) if v.is_floating_point() else v for k, v in resnet.state_dict().items()}
    save_file({prefix + k: v for k, v in state.items()}, tmp_path / "w.safetensors")
    line = ["train", "--data", colour, "--out", tmp_path / "run", *STILL.split()]
    result = succeed(convoy(*line, "--init", tmp_path / "w.safetensors"))
    assert "replaced" not in result.stderr
    assert "not loaded" not in result.stderr
    ours, metadata = read_safetensors(tmp_path / "run/model.safetensors")
    for key, _ in resnet.named_parameters():
        assert np.array_equal(ours[key], state[key].float()), key
    assert metadata["model"] == "resnet18"
    assert json.loads(metadata["mean"]) == [0.485, 0.456, 0.406]
    assert json.loads(metadata["image_shape"]) == [3, 36, 44]


def test_init_says_what_it_replaced_and_left(small, tmp_path):
    state = calm_model("resnet18", classes=1000).state_dict() | {"head.extra": torch.zeros(3)}
    save_file(state, tmp_path / "w.safetensors")
    options = f"{STILL} --init {tmp_path}/w.safetensors"
    log = succeed(convoy(*train_line(small, tmp_path / "run", options, "resnet18-cifar"))).stderr
    assert "replaced the classifier, since the file has 1000 classes and the data 6" in log
    assert "none of that name and shape: conv1.weight\n" in log
    assert "no place for them: head.extra\n" in log
    assert "12x10x3" in log  # grey images are shown as the weights expect
    result = convoy(*train_line(small, tmp_path / "other", options, "resnet50"))
    assert_refused(result, "--model resnet18")


def test_a_config_beside_the_weights_sets_the_preprocessing_unless_options_do(
    photos, tmp_path, resnet
):
    (tmp_path / "config.json").write_text(json.dumps(TIMM))
    options = f"{STILL} --init {save(resnet, tmp_path / 'w.safetensors')} --std 0.5"
    train(photos.with_suffix(".shards"), tmp_path / "run", options, "resnet18")
    metadata = read_safetensors(tmp_path / "run/model.safetensors")[1]
    keys = ("image_shape", "short_side", "mean", "std")
    assert [json.loads(metadata[key]) for key in keys] == [
        [3, 64, 64],
        71,
        [0.5, 0.4, 0.3],
        [0.5] * 3,
    ]
    assert metadata["interpolation"] == "bicubic"


@pytest.mark.parametrize("ranks", [1, 3])
def test_eval_scores_and_saves_what_pytorch_computes(colour, tmp_path, ranks):
    trained = train(colour, tmp_path / "run", "--epochs 2 --batch-size 8", "resnet20")
    line = ["eval", "--data", colour, "--weights", trained.folder / "model.safetensors"]
    record = as_json(*line, "--batch-size", 3, "--save", tmp_path / "out.h5", ranks=ranks)
    for key in ("loss", "top1", "top5", "correct", "samples"):
        assert record[key] == pytest.approx(trained.evals[-1][key], rel=1e-5)

    model = load(trained, "resnet20").eval()
    images, labels = samples(colour, "val", trained)
    logits = model(images).detach()
    recalls = [100 * (logits.argmax(1)[labels == k] == k).double().mean().item() for k in range(6)]
    assert [row["top1"] for row in record["by_class"]] == pytest.approx(recalls)
    assert record["balanced"] == pytest.approx(np.mean(recalls))
    model.fc = torch.nn.Identity()
    with h5py.File(tmp_path / "out.h5") as saved:
        assert saved["labels"][:].tolist() == labels.tolist()
        assert saved["names"].asstr()[:].tolist() == [str(i) for i in range(20)]
        assert saved["logits"][:] == pytest.approx(logits.numpy(), abs=1e-3)
        assert saved["features"][:] == pytest.approx(model(images).detach().numpy(), abs=1e-3)


def test_eval_takes_torchvisions_weights(colour, tmp_path, resnet):
    weights = save(resnet, tmp_path / "w.safetensors")
    line = ["eval", "--data", colour, "--weights", weights, "--mean", MEAN, "--std", STD]
    images, labels = samples(colour, "train")
    loss = torch.nn.functional.cross_entropy(resnet(images.float()), labels).item()
    assert as_json(*line, "--split", "train")["loss"] == pytest.approx(loss, rel=1e-4)
    assert_refused(convoy(*line, "--split", "dev"), "--split train or val")
    assert_refused(convoy(*line, "--model", "resnet34"), "layer1.2.conv1.weight")


def test_classes_are_matched_by_name_or_not_at_all(photos, tmp_path):
    model = calm_model("resnet18", classes=8)
    weights = save(model, tmp_path / "w.safetensors")
    line = [
        "eval",
        "--data",
        photos.with_suffix(".shards"),
        "--weights",
        weights,
        "--image-size",
        32,
    ]
    assert_refused(convoy(*line), "--classes")
    assert "top1" not in as_json(*line, "--save", tmp_path / "out.h5")
    (tmp_path / "names").write_bytes("\ufeffx\r\nf\r\ne\r\nd\r\nc\r\nb\r\na\r\ny\r\n\r\n".encode())
    record = as_json(*line, "--classes", tmp_path / "names")
    (tmp_path / "wide").write_text("\n".join("xfedcbay"), encoding="utf-16")
    assert as_json(*line, "--classes", tmp_path / "wide") == record
    with h5py.File(tmp_path / "out.h5") as saved:
        logits, labels = torch.tensor(saved["logits"][:]), torch.tensor(saved["labels"][:]).long()
    loss = torch.nn.functional.cross_entropy(logits, 6 - labels).item()
    assert record["loss"] == pytest.approx(loss, rel=1e-5)


def test_classes_are_matched_by_position_only_on_request(photos, tmp_path, resnet):
    weights = save(resnet, tmp_path / "w.safetensors")
    line = ["eval", "--data", photos.with_suffix(".shards"), "--weights", weights]
    assert_refused(convoy(*line), "--match-classes")
    succeed(convoy(*line, "--match-classes", "position"))
    (tmp_path / "names").write_text("\n".join("fedcba"))
    succeed(convoy(*line, "--classes", tmp_path / "names"))


def test_predict_preprocesses_as_timm_does(photos, tmp_path, resnet):
    (tmp_path / "config.json").write_text(json.dumps(TIMM))
    line = ["predict", "--weights", save(resnet, tmp_path / "w.safetensors"), photos / "val"]
    results = as_json(*line, "--batch-size", 3, "--save", tmp_path / "out.h5")
    paths = sorted(photos.glob("val/*/*"))
    assert [result["image"] for result in results] == [str(path) for path in paths]
    config = TIMM["pretrained_cfg"]
    transform = v2.Compose(
        [
            v2.Resize(71, Image.BICUBIC),
            v2.CenterCrop(64),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(config["mean"], config["std"]),
        ]
    )
    logits = resnet(torch.stack([transform(Image.open(path)) for path in paths])).detach()
    with h5py.File(tmp_path / "out.h5") as saved:
        ours = torch.tensor(saved["logits"][:])
    assert (ours - logits).norm() < 2e-3 * logits.norm()  # Pillow rounds between its two passes
    for result, row in zip(results, ours.softmax(1), strict=True):
        assert [entry["index"] for entry in result["top"]] == row.topk(5).indices.tolist()
        assert result["top"][0]["probability"] == pytest.approx(row.max().item())


@pytest.mark.parametrize(
    "setting",
    [
        {"input_size": [3, 64, 32]},
        {"crop_mode": "squash"},
        {"crop_mode": "border"},
        {"crop_pct": 1.15},
    ],
)
def test_a_crop_that_would_differ_from_timms_is_refused(photos, tmp_path, resnet, setting):
    config = {"pretrained_cfg": TIMM["pretrained_cfg"] | setting}
    (tmp_path / "config.json").write_text(json.dumps(config))
    weights = save(resnet, tmp_path / "w.safetensors")
    shards = photos.with_suffix(".shards")
    evaluate = ["eval", "--data", shards, "--match-classes", "position"]
    for command in (["predict", photos / "val"], evaluate):
        line = [*command, "--weights", weights]
        assert_refused(convoy(*line), *setting)
        succeed(convoy(*line, "--eval-resize", 72))
    train(shards, tmp_path / "run", f"{STILL} --init {weights}", "resnet18")


def test_predict_names_a_bad_file_and_saves_nothing(photos, tmp_path, resnet):
    (tmp_path / "bad.jpg").write_text("no image")
    line = [
        "predict",
        "--weights",
        save(resnet, tmp_path / "w.safetensors"),
        photos / "val/a/0.png",
    ]
    result = convoy(*line, tmp_path / "bad.jpg", "--save", tmp_path / "out/saved.h5")
    assert result.returncode == 2
    assert "bad.jpg" in result.stderr
    assert not list((tmp_path / "out").iterdir())
    assert_refused(convoy(*line, tmp_path / "missing.png"), "missing.png")
    (tmp_path / "w.safetensors").write_bytes(b"cut short")
    assert_refused(convoy(*line), "w.safetensors")


def test_the_manuals_pytorch_lines_predict_as_convoy_does(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(photos.with_suffix(".shards"), "runs/photos", f"{STILL} --image-size 40", "resnet18")
    (tmp_path / "photo.jpg").symlink_to(photos / "val/a/0.png")
    names = {}
    exec((ROOT / "docs/formats.md").read_text().split("```python")[1].split("```")[0], names)
    data = photos.with_suffix(".shards")
    succeed(convoy("eval", "--data", data, "--weights", "runs/photos", "--save", "out.h5"))
    with h5py.File("out.h5") as saved:
        assert saved["logits"][0] == pytest.approx(names["logits"].detach().numpy(), abs=0.02)
