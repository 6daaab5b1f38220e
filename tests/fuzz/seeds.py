"""Writes a few good inputs for each fuzz target: seeds.py FOLDER"""

import io
import json
import pickle
import struct
import sys
import zipfile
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


def torch_files():
    """A small checkpoint in both of torch.save's formats, written without PyTorch."""
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x06NtQ"
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\n(%bK\x01K\x02K\x02\x86K\x01K\x03\x86tR" % storage
    state = b"ccollections\nOrderedDict\n)R(Vmodule.fc.weight\n%bu}b" % tensor
    options = pickle.dumps({"model": "resnet18", "mean": [0.5], "img_size": 64}, 2)[2:-1]
    top = b"}(Vstate_dict\n%bVarch\nVresnet18\nVargs\n%bu." % (state, options)
    heading = (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})
    stream = b"".join(pickle.dumps(part, 2) for part in heading) + top + pickle.dumps(["0"], 2)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("w/data.pkl", top)
        archive.writestr("w/data/0", bytes(24))
    return [stream + struct.pack("<Q", 6) + bytes(24), file.getvalue()]


def model_configs():
    own = {"input_size": [3, 8, 8], "crop_pct": 0.9, "mean": [0.5], "label_offset": 1}
    timm = {"architecture": "resnet18", "model_args": {"in_chans": 1}, "pretrained_cfg": own}
    resnet = {"model_type": "resnet", "depths": [3, 4, 6, 3], "id2label": {"0": "a", "1": "b"}}
    preprocessor = {"size": {"shortest_edge": 8}, "resample": 2, "rescale_factor": 0.1}
    return [
        json.dumps(timm | {"num_classes": 2, "label_names": ["a", "b"]}).encode(),
        f"{json.dumps(resnet)}\0{json.dumps(preprocessor)}".encode(),
    ]


batch = {b"data": np.zeros((2, 3), "u1"), "labels": [np.int32(1), 2], "filenames": ["a", b"b"]}
arrays = [np.eye(3, dtype=">f4").T[:2], np.ones((2, 3, 2), "i2", "F"), np.array(["a", "bc"])]
exif = b"\xff\xd8\xff\xe1\0\x20Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06"
seeds = {
    "idx": [b"\0\0\x08\x03" + struct.pack(">3I", 2, 7, 1) + bytes(14)],
    "pickle": [pickle.dumps(batch, protocol) for protocol in range(6)],
    "npy": [npy(array) for array in arrays],
    "safetensors": [safetensors()],
    "torch": torch_files(),
    "model-config": model_configs(),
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
