"""What torch.save writes is read as data, however it is wrapped, and nothing in it is run."""

import argparse
import collections
import os
import pickle
import struct
import zipfile

import numpy as np
import pytest
from harness import assert_refused, convoy, read_safetensors, succeed, train_line
from oracle import calm_model, torch

from torch.utils.serialization import config  # isort: skip

MODEL = "resnet20"
STILL = "--max-steps 1 --batch-size 2 --lr 0 --threads 1"


@pytest.fixture(scope="module")
def state():
    return calm_model(MODEL).state_dict()


class Call:
    """Is pickled as a call of the function."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def other(state):
    return {name: tensor + 1 for name, tensor in state.items()}


def as_views(state):
    """Parameters of every type, among them transposed parts of one storage."""
    types = [torch.float16, torch.bfloat16, torch.float64]
    floats = {name: tensor for name, tensor in state.items() if tensor.is_floating_point()}
    flat = torch.cat([torch.zeros(3), *(tensor.flatten() for tensor in floats.values())])
    views = {}
    for index, part in enumerate(flat[3:].split([tensor.numel() for tensor in floats.values()])):
        name, tensor = list(floats.items())[index]
        turned = part.view(tensor.transpose(0, -1).shape).transpose(0, -1).copy_(tensor)
        views[name] = torch.nn.Parameter(turned if index % 2 else turned.to(types[index % 3]))
    views["fc.bias"].remark = "an attribute changes how it is pickled"
    return views


def timm_checkpoint(state, name=MODEL, **options):
    arguments = argparse.Namespace(model=name, gp=None, lr=0.1, tags={"a"}, **options)
    return {
        "arch": name,
        "args": arguments,
        "optimizer": {"state": {0: {"momentum_buffer": torch.ones(2)}}},
        "state_dict": other(state),
        "state_dict_ema": under("module.", state),
        "metric": np.float32(1),
    }


def lightning_checkpoint(state):
    tensors = under("model._orig_mod.", state) | {"criterion.weight": torch.ones(6)}
    return {"epoch": 1, "state_dict": collections.OrderedDict(tensors), "callbacks": {}}


def with_head(state):
    return {("head." if k.startswith("fc.") else "backbone.") + k: v for k, v in state.items()}


@pytest.mark.parametrize(
    ("wrap", "how", "words"),
    [
        (lambda state: state, {"pickle_protocol": 5}, ""),
        (lambda state: {"net": state}, {"_use_new_zipfile_serialization": False}, "'net'"),
        (lambda state: {"anything": {"else": state}}, {}, "'anything.else'"),
        (timm_checkpoint, {}, "averaged (EMA) copy 'state_dict_ema', and not 'state_dict'"),
        (lightning_checkpoint, {}, "under 'model.'"),
        (lambda state: under("net.", other(state)) | under("ema.net.", state), {}, "'ema.net.'"),
        (with_head, {}, "the classifier head.fc.weight"),
        (as_views, {}, ""),
        (as_views, {"_use_new_zipfile_serialization": False}, ""),
    ],
)
def test_init_finds_the_weights_and_says_where(colour, tmp_path, state, wrap, how, words):
    torch.save(saved := wrap(state), tmp_path / "modèle.pth", **how)
    line = ["train", "--data", colour, "--out", tmp_path / "run", "--init", tmp_path / "modèle.pth"]
    log = succeed(convoy(*line, *STILL.split())).stderr
    assert words in log
    assert "not loaded" not in log
    ours = read_safetensors(tmp_path / "run/model.safetensors")[0]
    for name, tensor in (saved if wrap is as_views else state).items():
        if name.endswith(("weight", "bias")):
            assert np.array_equal(ours[name], tensor.detach().float()), name


def test_a_checkpoints_options_are_followed_and_its_calls_are_not_made(colour, tmp_path, state):
    hook = Call(os.mkdir, str(tmp_path / "made"))
    options = {"img_size": 32, "crop_pct": 0.8, "mean": [0.5], "hook": hook}
    torch.save(timm_checkpoint(state, **options), tmp_path / "w.ckpt")
    log = succeed(convoy("eval", "--data", colour, "--weights", tmp_path / "w.ckpt")).stderr
    assert "32x32x3 from a short side of 40 (bicubic), mean 0.5 0.5 0.5" in log
    assert "state_dict_ema" in log
    assert not (tmp_path / "made").exists()


def test_a_file_may_be_saved_without_checksums(tmp_path, state):
    with config.patch({"save.compute_crc32": False}):
        torch.save(state, tmp_path / "w.pth")
    values = sum(tensor.numel() for tensor in state.values())
    assert f"{values:,}" in succeed(convoy("inspect", tmp_path / "w.pth")).stdout


def view(offset, shape, strides):
    storage = torch.zeros(4)._typed_storage()
    rebuild = torch._utils._rebuild_tensor_v2
    return {"fc.weight": Call(rebuild, storage, offset, shape, strides, False, {})}


def endless(state):
    loop = {}
    loop.update({str(key): loop for key in range(1000)})
    return loop


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda state: calm_model(MODEL), "whole pickled module"),
        (lambda state: {"epoch": 1}, "no state dict"),
        (lambda state: {"student": state, "teacher": state}, "'student.' and 'teacher.'"),
        (lambda state: timm_checkpoint(state, "resnetblur18"), "resnetblur18"),
        (lambda state: timm_checkpoint(state, bn_eps=1e-3), "bn_eps"),
        (lambda state: state | {"fc.weight": state["fc.weight"].to_sparse()}, "sparse"),
        (lambda state: view(1, (2, 2), (2, 1)), "beyond its storage"),
        (lambda state: view(0, (3, 3), (2**62, 2**62)), "beyond its storage"),
        (lambda state: view(0, (2**40, 2**40), (0, 0)), "far larger"),
        (lambda state: view(0, (2,), (-1,)), "size belongs"),
        (endless, "far more entries"),
    ],
)
def test_other_contents_are_refused_with_the_reason(colour, tmp_path, state, make, words):
    torch.save(make(state), tmp_path / "w.pt")
    result = convoy(*train_line(colour, tmp_path / "run", f"--init {tmp_path}/w.pt", MODEL))
    assert_refused(result, "w.pt", words)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_containers_are_refused_with_the_reason(tmp_path, state):
    path = tmp_path / "w.bin"

    def saved(save, *arguments, **how):
        save(*arguments, path, **how)
        return path.read_bytes()

    def bomb(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("w/data.pkl", pickle.dumps({}))
            archive.filelist[0].file_size = 2**31 - 1
        raw = path.read_bytes()
        path.write_bytes(raw[:22] + struct.pack("<I", 2**31 - 1) + raw[26:])

    whole = saved(torch.save, state)
    place = whole.index(state["fc.weight"].numpy().tobytes())
    for contents, words in [
        (whole[: len(whole) // 2], "cut short"),
        (whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :], "CRC"),
        (saved(torch.save, state, _use_new_zipfile_serialization=False)[:-1], "cut short"),
        (saved(torch.jit.save, torch.jit.script(torch.nn.Linear(1, 1))), "torch.jit.load"),
        (saved(bomb), "unpacks to far more"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ]:
        path.write_bytes(contents)
        assert_refused(convoy("inspect", path), "w.bin", words)
