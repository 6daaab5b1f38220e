"""Each part of augmentation, and each way of resizing, against torchvision."""

import numpy as np
import pytest
from clinic import arrays, as_json, pack, read_table
from harness import assert_refused, convoy, read_safetensors, succeed, train, train_line
from oracle import assert_same_distribution, torch
from PIL import Image

from safetensors.torch import save_file  # isort: skip
from torchvision.transforms import v2  # isort: skip

F = v2.functional
COUNT = 240


@pytest.fixture(scope="module")
def image():
    """Smooth, in middling tones, and unlike itself however it is turned."""
    torch.manual_seed(0)
    return F.resize(torch.randint(70, 150, (3, 5, 7), dtype=torch.uint8), [24, 32])


def shards_of(image, folder, count=COUNT):
    stack = np.repeat(image.permute(1, 2, 0).numpy()[None], count, 0)
    np.savez(folder / "all.npz", images=stack, labels=np.arange(count) % 2)
    return pack(folder / "all.npz", folder / "shards", "--layout nhwc")


@pytest.fixture(scope="module")
def copies(image, tmp_path_factory):
    return shards_of(image, tmp_path_factory.mktemp("copies"))


@pytest.fixture
def shown(copies, tmp_path):
    def unpack(options):
        succeed(convoy("unpack", copies, tmp_path / "out", *options.split()))
        paths = sorted(tmp_path.glob("out/train/*/*.png"), key=lambda path: path.name)
        return [F.pil_to_tensor(Image.open(path)) for path in paths]

    return unpack


def nearest(ours, candidates):
    """The key of one that it equals, but for rounding, and for pixels that are equally near."""
    keys = list(candidates)
    misses = (
        ((torch.stack(list(candidates.values())).float() - ours).abs() > 1).float().mean((1, 2, 3))
    )
    assert misses.min() < 0.02
    return keys[misses.argmin()]


def test_flips_come_as_often_as_asked(image, shown):
    kinds = {(h, v): image.flip([2] * h + [1] * v) for h in (0, 1) for v in (0, 1)}
    drawn = np.array([nearest(own, kinds) for own in shown("--hflip 0.2 --vflip 0.7")])
    assert [*drawn.mean(0), drawn.prod(1).mean()] == pytest.approx([0.2, 0.7, 0.14], abs=0.08)


def test_a_part_changes_the_presets_own(shown, tmp_path):
    shown("--augment imagenet --image-size 8 --hflip 0 --crop-scale 0.5,0.6")
    rows = read_table(tmp_path / "out/crops.csv")
    assert {row["flip"] for row in rows} == {"0"}
    assert all(0.46 < float(row["height"]) * float(row["width"]) / 768 < 0.64 for row in rows)


def test_quarter_turns_keep_the_networks_shape(image, shown):
    turns = {k: F.resize(torch.rot90(image, k, (1, 2)), [12, 20]) for k in range(4)}
    drawn = [nearest(own, turns) for own in shown("--rotate90 --image-size 12,20 --resize squeeze")]
    assert np.bincount(drawn) == pytest.approx(COUNT / 4, abs=22)


def test_rotation_is_random_rotations(image, shown):
    angles = {angle: F.rotate(image, angle) for angle in np.arange(-30, 30.01, 0.05).tolist()}
    drawn = torch.tensor([nearest(own, angles) for own in shown("--rotate 30")])
    assert_same_distribution(drawn, torch.linspace(-30, 30, COUNT), "angle")


@pytest.mark.parametrize(("size", "aspect"), [("16", 1), ("8,16", 2)])
def test_crops_are_random_resized_crops(image, shown, tmp_path, size, aspect):
    images = shown(f"--crop-scale 0.2,0.7 --image-size {size}")
    keys = ("top", "left", "height", "width")
    boxes = [[int(row[key]) for key in keys] for row in read_table(tmp_path / "out/crops.csv")]
    for own, box in zip(images, boxes, strict=True):
        assert (F.resized_crop(image, *box, own.shape[1:]).float() - own).abs().max() <= 1
    theirs = [
        v2.RandomResizedCrop.get_params(image, (0.2, 0.7), (aspect * 3 / 4, aspect * 4 / 3))
        for _ in boxes
    ]
    for key, ours, peer in zip(keys, torch.tensor(boxes).T, torch.tensor(theirs).T, strict=True):
        assert_same_distribution(ours, peer, key)


def test_colour_jitter_is_torchvisions_in_some_order(image, shown):
    """Nothing clips here, so the three commute, and least squares finds their factors."""
    x = image.float()
    grey = F.rgb_to_grayscale(x, 3)
    basis = torch.stack([x - grey, grey - grey.mean(), grey.mean().expand_as(x)]).flatten(1).T
    factors = []
    for own in shown("--color-jitter 0.3"):
        colour, light, mean = (
            torch.linalg.lstsq(basis, own.float().flatten()[:, None] + 1).solution[:, 0].tolist()
        )
        factors.append([mean, light / mean, colour / light])
        theirs = F.adjust_saturation(
            F.adjust_contrast(F.adjust_brightness(image, mean), light / mean), colour / light
        )
        assert (theirs.float() - own).abs().max() <= 4  # each of three steps rounds down
    for ours in torch.tensor(factors).T:
        assert_same_distribution(ours, torch.linspace(0.7, 1.3, COUNT), "factor")
        assert 0.66 < ours.min() < ours.max() < 1.34


def effects(image, magnitude):
    transform = v2.RandAugment()
    for name, (levels, signed) in transform._AUGMENTATION_SPACE.items():
        all_levels = levels(31, *image.shape[1:])
        level = 0.0 if all_levels is None else float(all_levels[magnitude])
        for sign in (1, -1)[: 1 + signed]:
            apply = transform._apply_image_or_video_transform
            yield (
                (name, sign),
                apply(image, name, sign * level, transform.interpolation, transform._fill),
            )


@pytest.mark.parametrize("magnitude", [17, 29])
def test_rand_augment_has_torchvisions_effects_and_magnitudes(image, tmp_path, magnitude):
    torch.manual_seed(1)
    grainy = image + torch.randint(0, 40, image.shape, dtype=torch.uint8)
    succeed(
        convoy(
            "unpack",
            shards_of(grainy, tmp_path),
            tmp_path / "out",
            "--rand-augment",
            f"1,{magnitude}",
        )
    )
    candidates = dict(effects(grainy, magnitude))
    drawn = {
        nearest(F.pil_to_tensor(Image.open(path)), candidates)
        for path in tmp_path.glob("out/train/*/*")
    }
    assert drawn == set(candidates)


def test_rand_augment_applies_its_effects_one_after_another(image, shown):
    pairs = {(a, b): twice for a, once in effects(image, 17) for b, twice in effects(once, 17)}
    stack = torch.stack(list(pairs.values())).float()
    keys = set()
    for own in shown("--rand-augment 2,17")[:60]:
        # The second effect may magnify the first one's rounding.
        distances = (stack - own).abs().mean((1, 2, 3))
        assert distances.min() < 2.5
        keys.add(list(pairs)[distances.argmin()])
    assert sum("Identity" not in (a[0], b[0]) for a, b in keys) > 30


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        ("10,20", lambda x: F.center_crop(F.resize(x, [15, 20]), [10, 20])),
        ("18,8 --resize crop", lambda x: F.center_crop(F.resize(x, [18, 24]), [18, 8])),
        ("20,10 --resize squeeze", lambda x: F.resize(x, [20, 10])),
        ("16 --resize pad", lambda x: F.pad(F.resize(x, [12, 16]), [0, 2])),
        ("48,70 --resize pad", lambda x: F.pad(F.resize(x, [48, 64]), [3, 0])),
    ],
)
def test_resizing_and_the_weights_remember_it(image, copies, shown, tmp_path, options, theirs):
    ours = shown(f"--image-size {options}")[0]
    assert (theirs(image).float() - ours).abs().max() <= 1
    run = train(copies, tmp_path / "run", f"--image-size {options} --max-steps 1")
    F.to_pil_image(image).save(tmp_path / "whole.png")
    F.to_pil_image(ours).save(tmp_path / "ready.png")
    whole, ready = as_json(
        "predict", "--weights", run.folder, tmp_path / "whole.png", tmp_path / "ready.png"
    )
    assert whole["top"] == ready["top"]
    succeed(convoy("train", "--config", run.folder / "config.toml", "--out", tmp_path / "again"))
    cards = [
        read_safetensors(tmp_path / name / "model.safetensors")[1] for name in ("run", "again")
    ]
    assert cards[0] == cards[1]


EVERYTHING = "--augment crop-flip --crop-scale 0.5,1 --vflip 0.5 --rotate90 --rotate 20"
EVERYTHING += " --color-jitter 0.4 --rand-augment 2,9"


@pytest.mark.parametrize(
    ("bands", "kind"), [(2, torch.uint8), (13, torch.uint8), (5, torch.float32)]
)
def test_equal_bands_are_augmented_as_a_grey_image_is(image, tmp_path, bands, kind):
    """So no part treats some of them as red, green and blue, or leaves any out."""
    shown = []
    for count in (1, bands):
        folder = tmp_path / str(count)
        folder.mkdir()
        grey = image[:1].to(kind) / (255.5 if kind.is_floating_point else 1)
        data = shards_of(grey.to(kind).repeat(count, 1, 1), folder, 40)
        assert arrays(data / "train-00000.h5")["images"].shape[-1] == count
        (folder / "model.toml").write_text('layers = [{ type = "linear" }]')
        zeros = {"fc1.weight": torch.zeros(2, count * 768), "fc1.bias": torch.zeros(2)}
        save_file(zeros, folder / "zeros.safetensors")
        options = (
            f"{EVERYTHING} --trivial-augment --init {folder}/zeros.safetensors --lr {1e-3 / count}"
        )
        options += " --mean 0.4 --std 1 --max-steps 1 --batch-size 40"
        weights = train(data, folder / "run", options, folder / "model.toml").weights["fc1.weight"]
        shown.append(weights.reshape(2, count, -1) * count)
    assert abs(shown[1] - shown[0]).max() < 0.01 * abs(shown[0]).max()


def test_every_part_follows_from_seed_epoch_and_sample(copies, tmp_path):
    options = f"{EVERYTHING} --global-batch 100 --max-steps 4"
    alone = train(copies, tmp_path / "alone", f"{options} --workers 1")
    shared = train(copies, tmp_path / "shared", f"{options} --workers 3", ranks=3)
    assert shared.losses == pytest.approx(alone.losses, abs=1e-5)
    still = train(copies, tmp_path / "still", f"{options} --lr 0 --no-shuffle").losses
    assert still[:2] != still[2:]


def test_the_sheet_shows_what_training_sees(image, tmp_path):
    data, sheet = shards_of(image, tmp_path, 2), tmp_path / "sheet.png"
    succeed(convoy("unpack", data, tmp_path / "out", *EVERYTHING.split()))
    first_epoch = [np.array(Image.open(path)) for path in tmp_path.glob("out/train/*/*")]
    for more in (["--mixup", 1, "--random-erasing", 1], []):
        succeed(convoy("preview", data, sheet, *EVERYTHING.split(), "--columns", 2, *more))
    pixels = np.array(Image.open(sheet))
    plain, first, second = (pixels[6:78:3, left : left + 96 : 3] for left in (6, 120, 222))
    assert np.array_equal(plain, image.permute(1, 2, 0))
    assert any(np.array_equal(first, own) for own in first_epoch)
    assert not np.array_equal(first, second)
    F.to_pil_image(image).save(sheet)
    assert_refused(convoy("preview", data, sheet), "another file")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--crop-scale 0.9,0.5", "0.7,1"),
        ("--rand-augment 2", "2,9"),
        ("--image-size 3,8,8", "128,256"),
        ("--resize pad --image-size 8 --eval-resize 9", "no effect"),
    ],
)
def test_parts_that_make_no_sense_are_refused(copies, tmp_path, options, words):
    assert_refused(convoy(*train_line(copies, tmp_path / "run", options)), words)
