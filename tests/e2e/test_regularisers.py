"""What the network is shown, against torchvision's transforms.

A linear model that starts at zero gives its input away: one step on one sample writes the image
into the weights, and the target into the bias.
"""

import h5py
import numpy as np
import pytest
from harness import read_safetensors, train
from oracle import SHAPE, torch

from safetensors.torch import save_file  # isort: skip
from torchvision.transforms import v2  # isort: skip

CLASSES = 6


def shown(data, folder, options, steps=48):
    """The images and targets of the first steps, each of one sample, on the 0-255 scale."""
    (folder / "linear.toml").write_text('layers = [{ type = "linear" }]')
    zeros = {"fc1.weight": torch.zeros(CLASSES, np.prod(SHAPE)), "fc1.bias": torch.zeros(CLASSES)}
    save_file(zeros, folder / "zeros.safetensors")
    line = f"--init {folder}/zeros.safetensors --batch-size 1 --max-steps {steps} --no-shuffle"
    line += f" --lr 0 --momentum 1e-30 --mean 0 --std 1 --checkpoint-every 1 --keep-last {steps}"
    train(data, folder / "run", f"{line} {options}", folder / "linear.toml")
    for step in range(1, steps + 1):
        state = read_safetensors(folder / f"run/checkpoints/step-{step}.safetensors")[0]
        rows, error = (
            torch.tensor(state[f"optimizer.fc1.{k}.momentum_buffer"]) for k in ("weight", "bias")
        )
        image = 255 * rows[error.argmax()] / error.max()
        yield image.reshape(SHAPE[2], *SHAPE[:2]), 1 / CLASSES - error


def stored(data):
    with h5py.File(data / "train-00000.h5") as shard:
        images = torch.tensor(shard["images"][:]).permute(0, 3, 1, 2)
        return images, torch.eye(CLASSES)[shard["labels"][:].tolist()]


def test_mixup_blends_images_and_targets_alike(colour, tmp_path):
    images, targets = stored(colour)
    shares = []
    for i, (image, target) in enumerate(shown(colour, tmp_path, "--mixup 1")):
        own, other = images[i].float(), images[(i + 1) % 48].float()
        share = ((image - other) * (own - other)).sum() / (own - other).square().sum()
        assert torch.allclose(image, other.lerp(own, share), atol=0.01)
        assert torch.allclose(target, targets[(i + 1) % 48].lerp(targets[i], share), atol=1e-5)
        shares.append(share)
    assert 0 < min(shares) < 0.2
    assert 0.8 < max(shares) < 1


def box_of(mask):
    """Asserts that the mask is one rectangle, and returns its share of the image."""
    assert torch.equal(mask, mask.any(1, keepdim=True) & mask.any(0, keepdim=True))
    return mask.float().mean()


def test_cutmix_pastes_a_box_and_weighs_the_targets_by_its_area(colour, tmp_path):
    images, targets = stored(colour)
    areas = []
    for i, (image, target) in enumerate(shown(colour, tmp_path, "--cutmix 1")):
        pasted = (image.round() != images[i]).any(0)
        areas.append(box_of(pasted))
        assert torch.equal(image.round()[:, pasted].byte(), images[(i + 1) % 48][:, pasted])
        assert torch.allclose(target, targets[i].lerp(targets[(i + 1) % 48], areas[-1]), atol=1e-5)
    assert min(areas) < 0.1
    assert max(areas) > 0.5


def test_random_erasing_zeroes_a_box_in_some_images(colour, tmp_path):
    images, _ = stored(colour)
    areas = []
    for i, (image, _) in enumerate(shown(colour, tmp_path, "--random-erasing 0.5")):
        erased = (image.round() != images[i]).any(0)
        assert (image[:, erased].abs() < 1e-6).all()
        areas += [box_of(erased)] if erased.any() else []
    assert 12 < len(areas) < 36
    assert min(areas) > 0.015
    assert max(areas) < 0.35


def test_trivial_augment_applies_one_of_torchvisions_effects(colour, tmp_path):
    images, _ = stored(colour)
    transform = v2.TrivialAugmentWide()
    space = transform._AUGMENTATION_SPACE

    def candidates(image):
        for name, (magnitudes, signed) in space.items():
            levels = magnitudes(31, *SHAPE[:2])
            levels = [0.0] if levels is None else [round(level, 4) for level in levels.tolist()]
            for level in levels + [-level for level in levels if signed]:
                yield (
                    name,
                    transform._apply_image_or_video_transform(
                        image, name, level, transform.interpolation, transform._fill
                    ),
                )

    seen = set()
    for i, (image, _) in enumerate(shown(colour, tmp_path, "--trivial-augment", steps=96)):
        # Rounding may differ by a level, and may pick the other pixel where two are equally near.
        misses = (
            (((image - theirs).abs() > 1.01).float().mean(), name)
            for name, theirs in candidates(images[i % 48])
        )
        name = next((name for miss, name in misses if miss < 0.02), None)
        assert name, i
        seen.add(name)
    assert seen >= set(space) - {"AutoContrast"}  # which leaves these images as they are


@pytest.mark.parametrize("own", ["", '{ type = "dropout", p = 0.5 },'])
def test_dropout_zeroes_and_rescales_in_training_alone(colour, tmp_path, own):
    options = "--batch-size 1 --max-steps 1 --lr 0 --no-shuffle"
    runs = []
    for p, between in [("0", ""), ("0.25", own)]:
        model = tmp_path / f"{p}.toml"
        conv = '{ type = "conv", channels = 8, size = 1 }'
        model.write_text(f'layers = [{conv}, {between} {{ type = "linear" }}]')
        runs.append(train(colour, tmp_path / p, f"{options} --dropout {p}", model))
    inputs = []
    for run in runs:
        state = read_safetensors(run.folder / "checkpoints/step-1.safetensors")[0]
        rows, error = (state[f"optimizer.fc1.{k}.momentum_buffer"] for k in ("weight", "bias"))
        inputs.append(rows[0] / error[0])
    kept = inputs[1] != 0
    assert kept.mean() == pytest.approx(0.75, abs=0.02)
    assert inputs[1][kept] == pytest.approx(inputs[0][kept] / 0.75, rel=1e-4)
    assert runs[0].evals == runs[1].evals


def test_every_draw_is_the_same_on_any_number_of_ranks(colour, tmp_path):
    options = "--global-batch 9 --max-steps 5 --mixup 1 --cutmix 1 --random-erasing 0.5"
    options += " --trivial-augment --dropout 0.3 --augment crop-flip"
    alone = train(colour, tmp_path / "alone", options)
    shared = train(colour, tmp_path / "shared", f"{options} --accumulate 2", ranks=2)
    assert shared.losses == pytest.approx(alone.losses, abs=1e-5)
