"""Images of more than eight bits or three bands keep their values, from `pack` to `predict`."""

import base64
import io
import json
import re

import h5py
import numpy as np
import pytest
from harness import assert_refused, convoy, read_safetensors, succeed, train
from layouts import build, png
from PIL import Image
from tiffs import tiff

LINE = "--batch-size 4 --max-steps 2"


def values(dtype, low, high, bands=1, count=8, size=(20, 18)):
    return np.random.default_rng(1).uniform(low, high, (count, *size, bands)).astype(dtype)


def source_of(folder, arrays, write=tiff, ending="tif"):
    """In the arrays' order."""
    half = len(arrays) // 2
    return build(
        folder, {f"{'ab'[i >= half]}/{i}.{ending}": write(a) for i, a in enumerate(arrays)}
    )


def stored(shards):
    with h5py.File(f"{shards}/train-00000.h5") as shard:
        return shard["images"][:]


def facts(shards):
    return json.loads(succeed(convoy("inspect", shards, "--json", "--verify")).stdout)


def logits(*line):
    succeed(convoy(*line, "--weights", "run", "--save", "saved.h5"))
    with h5py.File("saved.h5") as saved:
        return saved["logits"][:]


pytestmark = pytest.mark.usefixtures("within")


@pytest.mark.parametrize(
    ("arrays", "how", "dtype"),
    [
        (values("u2", 0, 4096), {}, "u2"),
        (values("u2", 0, 4096, 3), {"bits": 12}, "u2"),
        (values("u2", 0, 65536, 13), {"planar": True, "order": ">"}, "u2"),
        (values("u2", 0, 9000, 4), {"rgb": True, "extra": 2}, "u2"),
        (values("u1", 0, 256, 4), {"rgb": True}, "u1"),
        (values("u1", 0, 256, 200), {"deflate": True}, "u1"),
        (values("i2", -1024, 3000, 2), {"tile": 16, "deflate": True}, "i2"),
        (values("i1", -128, 128), {}, "i2"),
        (values("i4", -1e6, 1e6), {"order": ">"}, "f4"),
        (values("f2", 0, 9), {}, "f4"),
        (values("f4", -40, 40, 5), {"tile": 16, "planar": True}, "f4"),
        (values("f4", 0, 5e-8), {}, "f4"),
    ],
)
def test_a_tiff_is_stored_exactly_and_unpacks_to_the_same(tmp_path, arrays, how, dtype):
    succeed(convoy("pack", source_of(tmp_path / "data", arrays, lambda a: tiff(a, **how)), "out"))
    assert stored("out").dtype == dtype
    np.testing.assert_array_equal(stored("out"), arrays)
    black, white = facts("out")["value_range"]
    shown = (arrays.astype(float) - black) / (white - black)
    assert 0 <= shown.min() < shown.max() <= 1
    assert facts("out")["mean"] == pytest.approx(shown.mean((0, 1, 2)), rel=1e-5)
    assert facts("out")["std"] == pytest.approx(shown.std((0, 1, 2)), rel=1e-5)
    succeed(convoy("unpack", "out", "images"))
    succeed(convoy("pack", "images", "again"))
    np.testing.assert_array_equal(stored("again"), arrays)


def test_pages_are_bands_and_previews_are_not(tmp_path):
    arrays = values("u2", 0, 999, 5)
    source_of(tmp_path / "data", arrays, lambda a: tiff(*np.split(a, 5, 2), a[::4, ::4, :1]))
    succeed(convoy("pack", "data", "out"))
    np.testing.assert_array_equal(stored("out"), arrays)
    succeed(convoy("pack", "data", "some", "--bands=4,2"))
    np.testing.assert_array_equal(stored("some"), arrays[..., [3, 1]])
    build(tmp_path / "data", {"b/odd.tif": tiff(arrays[0, ..., :2])})
    assert_refused(convoy("pack", "data", "more"), "differ in their bands", "odd.tif has 2")


def test_twelve_bits_in_a_png(tmp_path):
    arrays = values("u2", 0, 4096)
    source_of(tmp_path / "data", arrays, lambda a: png(a[..., 0]), "png")
    succeed(convoy("pack", "data", "out"))
    np.testing.assert_array_equal(stored("out"), arrays)
    assert facts("out")["value_range"] == [0, 4095]
    succeed(convoy("pack", "data", "bytes", "--bits=8"))
    np.testing.assert_array_equal(stored("bytes"), np.rint(arrays / 4095 * 255))
    build(tmp_path / "data", {"b/shallow.png": png(np.uint8(arrays[0, ..., 0] >> 4))})
    assert_refused(
        convoy("pack", "data", "mixed"), "1 image(s) have 8 bits", "--value-range 0,4095"
    )


@pytest.mark.parametrize("dtype", ["u2", ">i2", "f4"])
def test_arrays_keep_their_type(dtype):
    arrays = values(dtype, 0, 3000, 13, size=(9, 9))
    np.savez("a", x=arrays.transpose(0, 3, 1, 2), y=np.arange(8) % 2)
    succeed(convoy("pack", "a.npz", "out"))
    assert stored("out").dtype == dtype.lstrip(">")
    np.testing.assert_array_equal(stored("out"), arrays)


def test_no_data_is_refused_or_turned_black_and_never_spreads(tmp_path):
    arrays = np.full((8, 16, 16, 1), 0.501, "f4")
    arrays[:, 5, 5] = np.nan
    source_of(tmp_path / "data", arrays)
    assert "not finite, which --value-range" in convoy("pack", "data", "out").stderr
    succeed(convoy("pack", "data", "out", "--value-range=0,1", "--short-side=4"))
    assert facts("out")["mean"] == pytest.approx([0.501 * 255 / 256], abs=1e-3)


@pytest.mark.parametrize(
    ("arrays", "window", "size"),
    [
        (values("i2", -1000, 2000), (-160, 340), 0),
        (values("u2", 0, 4096, 13), None, 0),
        (values("f4", 1000, 1001, 3, size=(24, 24)), None, 12),
    ],
)
def test_the_network_sees_what_pytorch_would_show_it(tmp_path, arrays, window, size):
    torch = pytest.importorskip("torch", reason="needs scripts/install-pytorch")
    functional = torch.nn.functional
    options = [f"--value-range={window[0]},{window[1]}"] if window else []
    succeed(convoy("pack", source_of(tmp_path / "data", arrays), "out", *options))
    train("out", "run", LINE + f" --image-size {size}" * bool(size))
    weights, card = read_safetensors("run/model.safetensors")
    black, white = json.loads(card["pixels"])["value_range"]
    assert not window or (black, white) == window
    x = torch.tensor(((arrays.astype(float) - black) / (white - black)).clip(0, 1)).permute(
        0, 3, 1, 2
    )
    if size:
        x = functional.interpolate(x, size, mode="bilinear", antialias=True)
    mean, std = (torch.tensor(json.loads(card[key]))[:, None, None] for key in ("mean", "std"))
    x = ((x - mean) / std).float()
    for name in ("conv1", "conv2", "fc1", "fc2"):
        w, b = (torch.tensor(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        x = (
            functional.max_pool2d(functional.conv2d(x, w, b, padding=1), 2)
            if w.ndim == 4
            else functional.linear(x.flatten(1), w, b)
        )
        x = x if name == "fc2" else x.relu()
    np.testing.assert_allclose(logits("eval", "--data=out", "--split=train"), x, atol=1e-5)
    np.testing.assert_allclose(logits("predict", "data"), x, atol=1e-5)
    np.save("one.npy", arrays[0])
    np.testing.assert_allclose(logits("predict", "one.npy"), x[:1], atol=1e-5)


def test_other_shards_are_shown_in_the_weights_range(tmp_path):
    arrays = values("i2", -1000, 2000)
    succeed(convoy("pack", source_of(tmp_path / "data", arrays), "out"))
    train("out", "run", LINE)
    succeed(convoy("pack", source_of(tmp_path / "dim", arrays // 3), "dim-out"))
    np.testing.assert_allclose(
        logits("eval", "--data=dim-out", "--split=train"), logits("predict", "dim"), atol=1e-6
    )
    fractions = source_of(tmp_path / "fractions", values("f4", 0, 1))
    assert "needs --value-range" in convoy("predict", "--weights=run", fractions).stderr
    succeed(convoy("predict", "--weights=run", fractions, "--value-range=0,1"))


@pytest.mark.parametrize(
    "augment",
    [
        "--augment crop-flip --mixup 1 --random-erasing 1",
        "--augment imagenet --image-size 12",
        "--trivial-augment --image-size 12 --max-steps 8",
    ],
)
def test_deep_images_are_augmented_as_their_eight_bits_are(augment):
    shallow = values("u1", 0, 256, 3)
    deep = shallow + np.float32(1e-3)
    for name, x in ("shallow", shallow), ("deep", deep):
        np.savez(name, x=x, y=np.arange(8) % 2)
        succeed(convoy("pack", f"{name}.npz", f"{name}-out"))
    assert facts("deep-out")["type"] == "float32"
    runs = [
        train(f"{name}-out", f"{name}-run", f"{LINE} {augment}") for name in ("shallow", "deep")
    ]
    assert runs[1].losses == pytest.approx(runs[0].losses, abs=2e-3 if "size" in augment else 1e-5)


def test_images_of_many_sizes_train_and_show_in_the_report(tmp_path):
    arrays = [values("u2", 0, 300, 5, 1, (10 + i, 30 - i))[0] for i in range(8)]
    succeed(convoy("pack", source_of(tmp_path / "data", arrays), "out", "--val-fraction=0.5"))
    succeed(convoy("unpack", "out", "images"))
    assert len(list(tmp_path.glob("images/*/*/*.tif"))) == 8
    train("out", "run", f"{LINE} --image-size 8 --lr 0")
    shown = re.findall(r"image/png;base64,([^\"']+)", (tmp_path / "run/report.html").read_text())
    pictures = [np.asarray(Image.open(io.BytesIO(base64.b64decode(text)))) for text in shown]
    assert pictures
    assert all(picture.shape == (8, 8, 3) and picture.max() == 255 for picture in pictures)
