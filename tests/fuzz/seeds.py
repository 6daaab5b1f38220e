"""Writes a few good inputs for each fuzz target: seeds.py FOLDER"""

import io
import json
import pickle
import struct
import sys
from pathlib import Path

import numpy as np


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def safetensors():
    tensor = {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]}
    metadata = {"convoy_format": "1", "run": "{}", "checksum": "0"}
    header = json.dumps({"__metadata__": metadata, "w": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(8)


batch = {b"data": np.zeros((2, 3), "u1"), "labels": [np.int32(1), 2], "filenames": ["a", b"b"]}
arrays = [np.eye(3, dtype=">f4").T[:2], np.ones((2, 3, 2), "i2", "F"), np.array(["a", "bc"])]
exif = b"\xff\xd8\xff\xe1\0\x20Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06"
seeds = {
    "idx": [b"\0\0\x08\x03" + struct.pack(">3I", 2, 7, 1) + bytes(14)],
    "pickle": [pickle.dumps(batch, protocol) for protocol in range(6)],
    "npy": [npy(array) for array in arrays],
    "safetensors": [safetensors()],
    "shard": [
        bytes([0] * 5 + [2, 1, 5, 1, 1, 0, 3, 0, 1, 0, 0, 0]),
        bytes([0] * 5 + [2, 0, 0, 4, 0, 1, 1, 0, 1, 0, 0, 0]),
    ],
    "csv-pnm-exif": [b'a;"b""c"\r\n1;2', b"P2 2 1 9 3 4", b"P4 9 1 ab", b"P6 1 1 999 abcdef", exif],
}
for target, inputs in seeds.items():
    (folder := Path(sys.argv[1]) / target).mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
