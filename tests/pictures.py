"""Making image files, packing them, and reading back what the loader decodes."""

import io
import json

import numpy as np
from harness import convoy, succeed
from PIL import Image


def picture(seed, height=20, width=30):
    """Smooth, so that lossy formats keep it, and different for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.BICUBIC)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def rgb(image):
    """Of an image, a file's bytes or a path."""
    if not isinstance(image, Image.Image):
        image = Image.open(io.BytesIO(image) if isinstance(image, bytes) else image)
    return np.asarray(image.convert("RGB")).astype(int)


def write_files(folder, files):
    """A whole number stands for the PNG of that seed."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        raw = encoded(picture(content)) if isinstance(content, int) else content
        (folder / name).write_bytes(raw.encode() if isinstance(raw, str) else raw)
    return folder


def pack(source, *options):
    return convoy("pack", source, source.parent / "shards", *options)


class Packed:
    def __init__(self, source, *options):
        self.notes = succeed(pack(source, *options)).stderr
        self.folder = source.parent / "shards"
        self.facts = json.loads(
            succeed(convoy("inspect", self.folder, "--json", "--verify")).stdout
        )
        self.classes = self.facts["classes"]
        self.unpacked = source.parent / "unpacked"
        succeed(convoy("unpack", self.folder, self.unpacked))

    def samples(self, split="train"):
        paths = sorted(self.unpacked.glob(f"{split}/*/*.png"), key=lambda path: path.name)
        return [(path.parent.name, rgb(path)) for path in paths]

    def seeds(self):
        """By split, each sample's class and the seed that its picture was made from."""
        known = {rgb(picture(seed)).tobytes(): seed for seed in range(40)}
        return {
            split: [(name, known[pixels.tobytes()]) for name, pixels in self.samples(split)]
            for split in self.facts["splits"]
        }
