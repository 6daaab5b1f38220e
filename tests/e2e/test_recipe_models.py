"""The recipes' own networks, in timm and PyTorch as their files say."""

import contextlib
import re
import sys
import textwrap

import pytest
from harness import CONVOY, ROOT, convoy, run, succeed, train
from oracle import MEAN, STD, load_file, peer_models, samples, torch, weights_of

MODELS = ROOT / "recipes/models"
LINE = f"--max-steps 2 --batch-size 8 --lr 0.001 --mean {MEAN} --std {STD}"


def assert_same_logits(model, data, folder):
    line = ["eval", "--data", data, "--weights", folder / "model.safetensors"]
    succeed(convoy(*line, "--save", folder.parent / "saved.h5"))
    with pytest.importorskip("h5py").File(folder.parent / "saved.h5") as saved:
        ours = torch.tensor(saved["logits"][:]).double()
    theirs = model.double().eval()(samples(data, "val")[0])
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize("name", ["resnet50-blur", "resnet50-blur-pool"])
def test_the_lines_in_a_models_file_load_its_weights_in_timm(colour, tmp_path, name):
    timm = pytest.importorskip("timm")
    file = MODELS / f"{name}.toml"
    folder = train(colour, tmp_path / "run", LINE, file).folder
    lines = "\n".join(re.findall(r"^#(   .*)", file.read_text(), re.MULTILINE))
    names = {}
    with contextlib.chdir(folder):
        exec(textwrap.dedent(lines), names)
    assert_same_logits(names["model"], colour, folder)
    # Without its blurs the network would give other answers, so it must not take the weights.
    plain = timm.create_model("resnet50", num_classes=6)
    with pytest.raises(RuntimeError, match="Missing key"):
        plain.load_state_dict(load_file(folder / "model.safetensors"))


def test_the_peer_has_the_narrow_resnet(colour, tmp_path):
    ours = train(colour, tmp_path / "run", LINE, MODELS / "resnet-narrow.toml")
    model = peer_models.NarrowResNet(3, 6)
    model.load_state_dict(weights_of(ours), strict=True)
    assert_same_logits(model, colour, ours.folder)


def test_every_side_of_the_race_learns(small):
    options = "--turns 1 --peers eager --goal 90 --epochs 4 --global-batch 16 --lr 0.05 --threads 1"
    options += " --size-schedule 0:8,0.5:12 --image-size 12 --precision fp32"
    line = [sys.executable, ROOT / "bench/time_to_accuracy.py", small, *options.split()]
    result = succeed(run([*line, "--convoy", CONVOY], {"OMP_NUM_THREADS": 1}))
    scores = re.findall(r"\| ([\d.]+)% \|", result.stdout)
    assert len(scores) == 3
    assert min(map(float, scores)) > 80
