"""Fetches models from the hub, and counts on how many photographs Convoy gives timm's top class.

    .tools/pytorch/bin/python tests/pretrained.py PHOTOGRAPHS.tar [OWNER/NAME ...]

It needs the hub, so CI does not run it. It fails if a model agrees on fewer than 98 in 100.
"""

import argparse
import json
import sys
import tarfile
import tempfile
from pathlib import Path

import timm
import torch
from harness import convoy
from PIL import Image

MODELS = [
    "timm/efficientnet_b0.ra_in1k",
    "timm/mobilenetv3_small_100.lamb_in1k",
    "timm/convnext_tiny.fb_in1k",
]
NEEDED = 0.98


def unpack(archive, folder, count):
    with tarfile.open(archive) as tar:
        members = [m for m in tar if m.isfile() and m.name.lower().endswith((".jpg", ".jpeg"))]
        paths = [folder / f"{index}.jpg" for index in range(min(count, len(members)))]
        for path, member in zip(paths, members, strict=False):
            path.write_bytes(tar.extractfile(member).read())
    return paths


def timms_classes(name, paths):
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        images = (transform(Image.open(path).convert("RGB"))[None] for path in paths)
        return [model(image).argmax().item() for image in images]


def agrees(name, paths):
    # timm does not turn photographs upright.
    result = convoy("predict", "--weights", name, "--exif", "ignore", "--json", *paths)
    if result.returncode != 0:
        print(f"{name}: {result.stderr.strip()}")
        return False
    ours = [image["top"][0]["index"] for image in json.loads(result.stdout)]
    same = sum(a == b for a, b in zip(ours, timms_classes(name, paths), strict=True))
    print(f"{name}: timm's top class on {same} of {len(paths)} photographs", flush=True)
    return same >= NEEDED * len(paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photographs", type=Path, help="a tar archive with JPEG files")
    parser.add_argument("models", nargs="*", default=MODELS, help="timm's models on the hub")
    parser.add_argument("--count", type=int, default=100, help="of photographs, at most")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = unpack(arguments.photographs, Path(folder), arguments.count)
        if not paths:
            sys.exit(f"{arguments.photographs} holds no JPEG files")
        results = [agrees(name, paths) for name in arguments.models]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
