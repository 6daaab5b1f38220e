"""Config files are followed or refused, stems are adapted, and no network runs as another."""

import json
import re

import h5py
import numpy as np
import pytest
from harness import assert_refused, convoy, read_safetensors, succeed
from PIL import Image

safetensors = pytest.importorskip("safetensors.numpy", reason="needs scripts/install-pytorch")

STILL = ["--max-steps", 1, "--batch-size", 2, "--lr", 0, "--threads", 1]
SMALL = {"input_size": [3, 32, 32], "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.2, 0.5]}
TRANSFORMERS = {"model_type": "resnet", "layer_type": "basic"}


@pytest.fixture
def state(resnet20):
    return resnet20


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "photo.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 40, 3), np.uint8)).save(path)
    return path


def write_model(folder, state, config=None, preprocessor=None):
    safetensors.save_file(state, folder / "model.safetensors")
    for name, content in [("config", config), ("preprocessor_config", preprocessor)]:
        if content:
            (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def predict(weights, photo, *options):
    line = ["predict", "--weights", weights, photo, "--json", "--threads", 1]
    result = succeed(convoy(*line, *options))
    return json.loads(result.stdout)[0]["top"], result.stderr


def without(ending):
    return lambda state: {k: v for k, v in state.items() if ending not in k}


def adding(name, *shape):
    return lambda state: state | {name: np.zeros(shape, "f4")}


@pytest.mark.parametrize(
    ("change", "config", "words"),
    [
        (dict, {"architecture": "resnetblur18.bt_in1k"}, "resnetblur18"),
        (dict, {"architecture": "resnet32"}, "resnet32"),
        (dict, {"architecture": "resnet20", "global_pool": "max"}, 'global_pool "max"'),
        (dict, {"architecture": "resnet20", "model_args": {"act_layer": "silu"}}, "act_layer"),
        (dict, {"architecture": "resnet20", "num_classes": 5}, "num_classes is 5"),
        (dict, {"pretrained_cfg": SMALL, "label_names": ["a", "b"]}, "label_names"),
        (dict, {"pretrained_cfg": {"interpolation": "lanczos"}}, "interpolation is 'lanczos'"),
        (dict, {"pretrained_cfg": {"mean": [0, 1]}}, "its mean"),
        (dict, TRANSFORMERS | {"downsample_in_first_stage": True}, "downsample_in_first_stage"),
        (dict, TRANSFORMERS | {"hidden_act": "gelu"}, "hidden_act"),
        (dict, {"model_type": "vit", "transformers_version": "4"}, "vit"),
        (adding("layer1.0.se.fc1.weight", 4, 16, 1, 1), None, "layer1.0.se.fc1.weight"),
        (adding("layer2.1.conv1.weight", 32, 4, 3, 3), None, "[32, 4, 3, 3]"),
        (without(".running_"), None, "not the batch norms"),
    ],
)
def test_what_no_built_in_model_computes_is_refused_by_name(
    colour, photo, tmp_path, state, change, config, words
):
    weights = write_model(tmp_path, change(state), config)
    train = ["train", "--data", colour, "--out", tmp_path / "run", "--init", weights]
    assert_refused(convoy(*train, "--model", "resnet20"), words)
    assert_refused(convoy("predict", "--weights", weights, photo), words)


def test_a_model_file_takes_weights_whatever_their_config_names(colour, tmp_path):
    layers = '{type = "conv", channels = 8, name = "stem"}, {type = "avgpool", global = true}'
    (tmp_path / "own.toml").write_text(f'layers = [{layers}, {{type = "linear", name = "head"}}]')
    shapes = {"stem.weight": (8, 1, 3, 3), "stem.bias": (8,), "head.weight": (6, 8)}
    state = {f"net.{k}": np.ones(v, "f4") for k, v in (shapes | {"head.bias": (6,)}).items()}
    weights = write_model(tmp_path, state, {"architecture": "own", "global_pool": "max"})
    line = ["eval", "--data", colour, "--weights", weights, "--model", tmp_path / "own.toml"]
    assert "on 36x44x1" in succeed(convoy(*line)).stderr


def test_weights_from_a_model_file_do_not_run_as_a_built_in_model_like_it(colour, tmp_path):
    printed = succeed(convoy("model", "simple-cnn")).stdout
    results = []
    for name, text in [("same", printed), ("other", printed.replace("relu", "silu"))]:
        model = tmp_path / f"{name}.toml"
        model.write_text(text)
        line = ["train", "--data", colour, "--model", model, "--out", tmp_path / name]
        succeed(convoy(*line, *STILL))
        line = ["eval", "--data", colour, "--weights", tmp_path / name, "--model", "simple-cnn"]
        results.append(convoy(*line))
    succeed(results[0])
    assert_refused(results[1], "other.toml", "leave out --model")


@pytest.mark.parametrize(
    ("first", "channels"),
    [('type = "split", parts = 3, part = 0', 1), ('type = "concat", from = ["input", "input"]', 6)],
)
def test_a_filter_behind_a_split_or_concat_says_nothing_of_the_images(
    colour, tmp_path, first, channels
):
    rest = '{type = "conv", channels = 6, bias = false}, {type = "avgpool", global = true}'
    (tmp_path / "own.toml").write_text(f"layers = [{{{first}}}, {rest}]")
    weights = write_model(tmp_path, {"conv1.weight": np.ones((6, channels, 3, 3), "f4")})
    line = ["eval", "--data", colour, "--weights", weights, "--model", tmp_path / "own.toml"]
    assert "on 36x44x3" in succeed(convoy(*line)).stderr


def test_a_bias_that_the_model_leaves_out_goes_into_the_running_mean(colour, tmp_path):
    layers = '{type = "conv", channels = 8, bias = true}, {type = "norm"}, {type = "linear"}'
    model = tmp_path / "own.toml"
    model.write_text(f"layers = [{layers}]")
    names = ["conv1.bias", "bn1.weight", "bn1.bias", "bn1.running_mean", "bn1.running_var"]
    shapes = dict.fromkeys(names, 8) | {"conv1.weight": (8, 3, 3, 3)}
    shapes |= {"fc1.weight": (6, 36 * 44 * 8), "fc1.bias": 6}
    random = np.random.default_rng(0)
    state = {name: random.random(shape, "f4") for name, shape in shapes.items()}
    weights = write_model(tmp_path, state)
    line = ["--data", colour, "--model", model]
    assert_refused(convoy("eval", *line, "--weights", weights), "conv1.bias", 'bias = "always"')
    line += ["--init", weights, "--freeze", "backbone", *STILL]
    assert "running mean" in succeed(convoy("train", *line, "--out", tmp_path / "run")).stderr
    mean = read_safetensors(tmp_path / "run/model.safetensors")[0]["bn1.running_mean"]
    assert mean == pytest.approx(state["bn1.running_mean"] - state["conv1.bias"], abs=1e-6)

    model.write_text(model.read_text().replace("true", '"always"'))
    succeed(convoy("train", *line, "--out", tmp_path / "kept"))
    kept = read_safetensors(tmp_path / "kept/model.safetensors")[0]
    assert all((kept[name] == state[name]).all() for name in names)


def test_labels_and_their_offset_are_followed(photo, tmp_path, state):
    plain, _ = predict(write_model(tmp_path, state, {"pretrained_cfg": SMALL}), photo)
    head = {k: np.concatenate([v[:1] + 9, v]) for k, v in state.items() if k.startswith("fc.")}
    config = {
        "architecture": "resnet20",
        "num_classes": 6,
        "label_names": dict(enumerate("abcdef")),
        "model_args": {"drop_path_rate": 0.1, "global_pool": "avg"},
        "pretrained_cfg": SMALL | {"label_offset": 1, "num_classes": 1000},
    }
    named, _ = predict(write_model(tmp_path, state | head, config), photo)
    assert named == [entry | {"class": "abcdef"[entry["index"]]} for entry in plain]


def test_a_resnet_of_transformers_is_read_with_its_preprocessor(photo, tmp_path, state):
    renamed = {}
    for name, tensor in state.items():
        for pattern, replacement in [
            (r"^fc", "classifier.1"),
            (r"^(conv|bn)1", r"resnet.embedder.embedder.\1"),
            (r"^layer(\d)", lambda found: f"resnet.encoder.stages.{int(found[1]) - 1}.layers"),
            (r"(conv|bn)(\d)", lambda found: f"layer.{int(found[2]) - 1}.{found[1]}"),
            (r"downsample\.(\d)", lambda found: f"shortcut.{['conv', 'bn'][int(found[1])]}"),
            (r"\.conv\.", ".convolution."),
            (r"\.bn\.", ".normalization."),
        ]:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    timm = {"pretrained_cfg": SMALL | {"crop_pct": 0.8}, "label_names": list("abcdef")}
    expected = predict(write_model(tmp_path, state, timm), photo)
    config = TRANSFORMERS | {"id2label": dict(enumerate("abcdef"))}
    own = {"size": {"shortest_edge": 32}, "crop_pct": 0.8, "resample": 3}
    own |= {"image_mean": SMALL["mean"], "image_std": SMALL["std"]}
    assert predict(write_model(tmp_path, renamed, config, own), photo) == expected

    write_model(tmp_path, renamed, config, own | {"do_rescale": False, "do_normalize": False})
    assert "mean 0 0 0, std 0.00392" in predict(tmp_path, photo)[1]
    write_model(tmp_path, renamed, config, own | {"do_resize": False})
    assert_refused(convoy("predict", "--weights", tmp_path, photo), "do_resize")


@pytest.mark.parametrize(("channels", "options"), [(1, ["--channels", 1]), (2, []), (13, [])])
def test_a_stem_is_adapted_as_timm_does(tmp_path, state, channels, options):
    images = np.random.default_rng(0).integers(0, 100, (12, 16, 16, channels), np.uint8)
    images += 10 * np.arange(channels, dtype=np.uint8)
    np.savez(tmp_path / "bands.npz", x_train=images, y_train=np.arange(12) % 3)
    succeed(convoy("pack", tmp_path / "bands.npz", tmp_path / "data"))
    weights = write_model(tmp_path, state, {"architecture": "resnet20", "pretrained_cfg": SMALL})
    line = ["train", "--data", tmp_path / "data", "--out", tmp_path / "run", "--init", weights]
    log = succeed(convoy(*line, *STILL, "--freeze", "layer1", *options)).stderr
    assert f"adapted conv1.weight from 3 to {channels} channel(s)" in log
    ours, metadata = read_safetensors(tmp_path / "run/model.safetensors")
    stem = state["conv1.weight"]
    in_turn = stem[:, np.arange(channels) % 3] * 3 / channels
    expected = in_turn if channels > 1 else stem.sum(1, keepdims=True)
    assert ours["conv1.weight"] == pytest.approx(expected, abs=1e-6)
    mean = images.mean((0, 1, 2)) / 255 if channels > 1 else [np.mean(SMALL["mean"])]
    assert json.loads(metadata["mean"]) == pytest.approx(mean, abs=1e-3)

    np.save(tmp_path / "one.npy", images[0])
    predict(tmp_path / "run", tmp_path / "one.npy", "--save", tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as saved:
        assert saved["logits"].shape == (1, 3)
