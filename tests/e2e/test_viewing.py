"""Pictures are read as their owner sees them, and weights remember how theirs were."""

import shutil

import h5py
import numpy as np
import pytest
from harness import ROOT, assert_refused, convoy, succeed, train
from pictures import Packed, encoded, picture, rgb, write_files
from PIL import Image, ImageOps

LINE = "--batch-size 4 --max-steps 2 --image-size 16"


def turned(image, orientation=6):
    exif = Image.Exif()
    exif[0x112] = orientation
    return encoded(image, "JPEG", exif=exif.tobytes(), quality=95)


def drawing(ink, seed=0):
    array = np.full((20, 30, 4), ink, np.uint8)
    array[..., 3] = 0
    array[seed + 2 : seed + 9, :, 3] = np.array([[90], *[[255]] * 6])
    return Image.fromarray(array)


def on(ground, image):
    return rgb(Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA")))


def logits(weights, *line):
    succeed(convoy(*line, "--weights", weights, "--save", "saved.h5"))
    with h5py.File("saved.h5") as saved:
        return saved["logits"][:]


pytestmark = pytest.mark.usefixtures("within")


@pytest.mark.parametrize(("ink", "ground"), [(0, "white"), (255, "black")])
@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "grey", "palette"])
def test_a_drawing_on_a_transparent_ground_stays_visible(tmp_path, kind, ink, ground):
    image = {"grey": drawing(ink).convert("LA"), "palette": drawing(ink).quantize()}.get(
        kind, drawing(ink)
    )
    file = encoded(image, kind if kind.isupper() else "PNG", lossless=True)
    packed = Packed(write_files(tmp_path / "data", {"a/1.png": file, "b/2.png": 2}))
    assert np.abs(packed.samples()[0][1] - on(ground, image)).max() <= 1
    assert "taken for transparency" in packed.notes


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_large_jpeg_keeps_its_file_and_is_shown_upright(tmp_path, orientation):
    file = turned(picture(1, 900, 1203), orientation)
    packed = Packed(write_files(tmp_path / "data", {"a/1.jpg": file, "b/2.png": 2}))
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "data/a/1.jpg"))
    np.testing.assert_array_equal(packed.samples()[0][1], rgb(upright))
    with h5py.File(packed.folder / "train-00000.h5") as shard:
        assert shard["data"][: len(file)].tobytes() == file
    succeed(convoy("unpack", packed.folder, "small", "--image-size=60"))
    expected = ImageOps.fit(upright, (60, 60), Image.BILINEAR)
    assert np.abs(rgb(tmp_path / "small/train/a/00000000.png") - rgb(expected)).mean() < 1.5


@pytest.mark.parametrize(
    ("option", "own", "other", "make"),
    [
        ("--exif", "apply", "ignore", lambda i: turned(picture(i))),
        ("--alpha", "blend", "drop", lambda i: encoded(drawing(40, i))),
    ],
)
def test_weights_see_images_as_their_shards_did(tmp_path, option, own, other, make):
    write_files(tmp_path / "data", {f"{'ab'[i // 4]}/{i}.png": make(i) for i in range(8)})
    scoring = ["eval", "--split=train", "--data-cache=cache", "--data"]
    for policy in (own, other):
        succeed(convoy("pack", "data", policy, option, policy))
        train(policy, f"{policy}-run", LINE)
        expected = logits(f"{policy}-run", *scoring, policy)
        np.testing.assert_allclose(logits(f"{policy}-run", "predict", "data"), expected, atol=1e-5)
        np.testing.assert_allclose(logits(f"{policy}-run", *scoring, "data"), expected, atol=1e-5)
    mixed = [*scoring, other, "--weights", f"{own}-run"]
    assert_refused(convoy(*mixed), f"{option} {own}", f"{option} {other}")
    succeed(convoy(*mixed, option, other))


def test_a_policy_that_makes_no_difference_is_no_obstacle(tmp_path):
    write_files(tmp_path / "data", {f"{'ab'[i // 4]}/{i}.png": i for i in range(8)})
    succeed(convoy("pack", "data", "new"))
    succeed(convoy("pack", "data", "old", "--exif=ignore", "--alpha=drop"))
    train("new", "run", LINE)
    line = ["eval", "--split=train", "--data"]
    np.testing.assert_array_equal(logits("run", *line, "old"), logits("run", *line, "new"))


def test_released_weights_keep_their_policy(tmp_path):
    weights = shutil.copy(ROOT / "tests/fixtures/format-1/regularised/run/model.safetensors", ".")
    deep = np.asarray(picture(3).convert("L")).astype(np.uint16) * 16
    pairs = [
        (turned(picture(1)), turned(picture(1), 1)),
        (encoded(drawing(40)), encoded(drawing(40).convert("RGB"))),
        (encoded(Image.fromarray(deep)), encoded(Image.fromarray(np.uint8(deep >> 8)))),
    ]
    for n, (file, as_it_saw) in enumerate(pairs):
        write_files(tmp_path / str(n), {"1.png": file, "2.png": as_it_saw})
        np.testing.assert_array_equal(*logits(weights, "predict", n))
