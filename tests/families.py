#!/usr/bin/env python3
"""Captures one model of each convolutional family of timm and torchvision, and has Convoy and
PyTorch each take a step with it. It takes about twenty minutes.

    .tools/pytorch/bin/python tests/families.py [--variants] [NAME...]
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "bench"))

import timm
import torch
import torchvision
from capturing import assert_follows, without_randomness, write_shards
from package import convoy

# One for each module of timm.models that has a network without attention or token mixing.
TIMM = """convmixer_768_32 convnext_atto cspnext_tiny cspresnet50 densenet121 dla34 dm_nfnet_f0
dpn48b efficientnet_b0 ese_vovnet19b_dw fasternet_t0 fastvit_t8 focalnet_tiny_srf ghostnet_050
hardcorenas_a hgnetv2_b0 hrnet_w18_small inception_next_atto inception_resnet_v2 inception_v3
inception_v4 lcnetv2_small legacy_seresnet18 legacy_xception mambaout_femto mobilenetv3_small_050
nasnetalarge pnasnet5large poolformer_s12 rdnet_tiny regnety_002 repghostnet_050 repvgg_a0
repvit_m0_9 res2net50_26w_4s resnest14d resnet18 resnetv2_18 rexnet_100 selecsls42 skresnet18
starnet_s050 tresnet_m vgg11 xception41"""
TORCHVISION = """alexnet convnext_tiny densenet121 efficientnet_b0 googlenet inception_v3 mnasnet0_5
mobilenet_v2 mobilenet_v3_small regnet_y_400mf resnet18 shufflenet_v2_x0_5 squeezenet1_1 vgg11"""
# Further members of those families, which have layers that the first lacks.
VARIANTS = """bat_resnext26ts convformer_s18 convnext_atto_rms convnextv2_atto cs3darknet_focus_s
densenetblur121d dla60_res2net eca_nfnet_l0 ecaresnet26t efficientnet_b0_gn efficientnet_cc_b0_4e
gcresnext26ts gernet_s ghostnetv2_100 ghostnetv3_050 hgnet_tiny lcnet_035 mixnet_s
mobilenetv4_conv_small mobileone_s0 nf_resnet26 poolformerv2_s12 regnetz_c16_evos resnet50_gn
resnetblur18 resnetrs50 resnetv2_50d_frn resnetv2_50x1_bit tf_efficientnet_b0"""
FAMILIES = TIMM.split() + [f"torchvision/{name}" for name in TORCHVISION.split()]
CLASSES = 6


def build(name):
    torch.manual_seed(0)
    if not name.startswith("torchvision/"):
        return timm.create_model(name, num_classes=CLASSES)
    plain = (
        {"aux_logits": False, "init_weights": False} if "google" in name or "incep" in name else {}
    )
    return torchvision.models.get_model(name.split("/")[1], num_classes=CLASSES, **plain)


def try_model(name, folder):
    side = 128 if "ception_" in name else 256 if name.startswith("bat_") else 96
    shards = write_shards(folder / str(side), (3, side, side), CLASSES)
    convoy.capture(build(name), (3, side, side), folder / "as-it-is.safetensors")
    for device in ("cpu", "reference"):
        with tempfile.TemporaryDirectory(dir=folder) as own:
            try:
                assert_follows(
                    without_randomness(build(name)), shards, Path(own), f"--device {device}"
                )
                return "" if device == "cpu" else " in fp64 alone"
            except AssertionError as error:
                if device == "reference":
                    raise
                print(f"{name} strays in fp32: {error}")


def main():
    names = [word for word in sys.argv[1:] if word != "--variants"]
    names = names or (VARIANTS.split() if "--variants" in sys.argv else FAMILIES)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            start = time.monotonic()
            try:
                remark = try_model(name, Path(folder))
                print(f"follows {name}{remark} ({time.monotonic() - start:.0f} s)", flush=True)
            except (AssertionError, convoy.Error) as error:
                failures += 1
                print(f"FAILS {name}: {error}", flush=True)
    print(f"{len(names) - failures} of {len(names)} capture, and follow PyTorch's step")


if __name__ == "__main__":
    main()
