"""A network as an ONNX graph, for one size of image and any batch."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from convoy.keywords import VERSION
from convoy.network import Layer, Network, Regrouping, blur_filter, overhang_of, window_of

OPSET, IR_VERSION = 17, 8  # which runtimes since 2022 read
PLAIN = {
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "hardswish": "HardSwish",
    "tanh": "Tanh",
    "softplus": "Softplus",
    "abs": "Abs",
    "exp": "Exp",
    "log": "Log",
    "erf": "Erf",
    "add": "Add",
    "multiply": "Mul",
    "maximum": "Max",
    "dropout": "Identity",
    "drop_path": "Identity",
}


def is_onnx(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3)[::2] == b"\x08\x12"  # the tags of its version and its producer


def ints(*values: int) -> NDArray[Any]:
    return np.array(values, np.int64)


def onnx_pads(padding: list[int]) -> list[int]:
    return padding[::2] + padding[1::2]


def adaptive_matrix(inputs: int, outputs: int) -> NDArray[Any]:
    matrix = np.zeros((outputs, inputs), "f4")
    for at, row in enumerate(matrix):
        first, end = at * inputs // outputs, -(-(at + 1) * inputs // outputs)
        row[first:end] = 1 / (end - first)
    return matrix


class Builder:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.layer: Layer = {}
        self.shape: list[int] = []  # of the layer's first input

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a value's name, a float or an array."""
        output = f"{self.layer['name'] or self.layer['type']}/{kind}_{len(self.nodes)}"
        names = []
        for at, own in enumerate(inputs):
            names.append(own if isinstance(own, str) else f"{output}/{at}")
            if not isinstance(own, str):
                array = own if isinstance(own, np.ndarray) else np.array(own, "f4")
                self.initializers.append(numpy_helper.from_array(array, names[-1]))
        self.nodes.append(helper.make_node(kind, names, [output], output, **attributes))
        return output

    def tensor(self, key: str, *shape: int) -> NDArray[Any]:
        return self.network.arrays[self.layer["tensors"][key]].reshape(shape or -1)

    def bias(self) -> list[NDArray[Any]]:
        return [self.tensor("bias")] if "bias" in self.layer["tensors"] else []

    def conv(self, x: str) -> str:
        layer, channels = self.layer, self.layer["shape"][0]
        size, padding = window_of(layer, self.shape[1:])
        weight = self.tensor("weight", channels, -1).astype("f8")
        if "eps" in layer:
            weight -= weight.mean(1, keepdims=True)
            weight *= layer["gain"] / np.sqrt(weight.var(1, keepdims=True) + layer["eps"])
            weight *= self.tensor("gain", -1, 1) if "gain" in layer["tensors"] else 1
        return self.op(
            "Conv",
            x,
            weight.astype("f4").reshape(channels, -1, *size),
            *self.bias(),
            kernel_shape=size,
            strides=layer["stride"],
            dilations=layer["dilation"],
            pads=onnx_pads(padding),
            group=layer["groups"],
        )

    def linear(self, x: str) -> str:
        if not self.layer["whole"][0]:
            return self.conv(x)
        weight = self.tensor("weight", self.layer["shape"][0], -1)
        product = self.op("Gemm", self.op("Flatten", x), weight, *self.bias(), transB=1)
        return self.op("Unsqueeze", product, ints(2, 3))

    def norm(self, x: str) -> str:
        tensors = map(self.tensor, ("weight", "bias", "running_mean", "running_var"))
        return self.op("BatchNormalization", x, *tensors, epsilon=self.layer["eps"])

    def group_norm(self, x: str) -> str:
        groups = self.layer["groups"]
        x = self.op("Reshape", x, ints(0, groups, math.prod(self.shape) // groups))
        ones = np.ones(groups, "f4")
        x = self.op("InstanceNormalization", x, ones, 0 * ones, epsilon=self.layer["eps"])
        x = self.op(
            "Mul", self.op("Reshape", x, ints(0, *self.shape)), self.tensor("weight", -1, 1, 1)
        )
        return self.op("Add", x, self.tensor("bias", -1, 1, 1))

    def layer_norm(self, x: str) -> str:
        x = self.op("Transpose", x, perm=[0, 2, 3, 1])
        x = self.op(
            "LayerNormalization", x, self.tensor("weight"), *self.bias(), epsilon=self.layer["eps"]
        )
        return self.op("Transpose", x, perm=[0, 3, 1, 2])

    def zero_padded(self, x: str, padding: list[int]) -> str:
        top, bottom, left, right = padding
        return self.op("Pad", x, ints(0, 0, top, left, 0, 0, bottom, right)) if any(padding) else x

    def pool(self, x: str) -> str:
        layer = self.layer
        kind = "MaxPool" if layer["type"] == "maxpool" else "AveragePool"
        if all(layer["whole"]):
            return self.op("Global" + kind, x)
        size, padding = window_of(layer, self.shape[1:])
        if layer.get("count_padding"):
            x, padding = self.zero_padded(x, padding), [0, 0, 0, 0]
        for axis, beyond in enumerate(overhang_of(layer, self.shape[1:])):
            padding[2 * axis + 1] += beyond
        return self.op(kind, x, kernel_shape=size, strides=layer["stride"], pads=onnx_pads(padding))

    def adaptive_pool(self, x: str) -> str:
        pairs = list(zip(self.shape[1:], self.layer["shape"][1:], strict=True))
        if all(inputs % outputs == 0 for inputs, outputs in pairs):
            size = [inputs // outputs for inputs, outputs in pairs]
            return self.op("AveragePool", x, kernel_shape=size, strides=size)
        rows, columns = (adaptive_matrix(*pair) for pair in pairs)
        return self.op("MatMul", self.op("MatMul", rows, x), columns.T)

    def pad(self, x: str, mode: str) -> str:
        padding = self.layer["padding"]
        if mode == "zeros":
            x = self.zero_padded(x, [max(side, 0) for side in padding])
            starts = ints(*(max(-side, 0) for side in padding[::2]))
            strides = ints(*self.layer["stride"])
            ends = starts + (ints(*self.layer["shape"][1:]) - 1) * strides + 1
            return self.op("Slice", x, starts, ends, ints(2, 3), strides)
        way: Any = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}[mode]
        for axis in range(2):
            sources = np.pad(
                ints(*range(self.shape[1 + axis])), padding[2 * axis : 2 * axis + 2], way
            )
            x = self.op("Gather", x, sources, axis=2 + axis)
        return x

    def resize(self, x: str) -> str:
        pairs = list(zip(self.shape[1:], self.layer["shape"][1:], strict=True))
        if self.layer["mode"] == "nearest":
            for axis, (inputs, outputs) in enumerate(pairs):
                x = self.op("Gather", x, ints(*range(outputs)) * inputs // outputs, axis=2 + axis)
            return x
        sizes = self.op("Concat", self.op("Shape", x, end=1), ints(*self.layer["shape"]), axis=0)
        way = "align_corners" if self.layer["align_corners"] else "half_pixel"
        return self.op(
            "Resize", x, "", "", sizes, mode="linear", coordinate_transformation_mode=way
        )

    def rearrange(self, x: str) -> str:
        steps = Regrouping.of(self.layer, self.shape)
        x = self.op("Reshape", x, ints(0, *steps.split))
        x = self.op("ReduceSum", x, ints(*steps.summed), keepdims=0) if steps.summed else x
        x = self.op("Transpose", x, perm=[0, *steps.order])
        if steps.spaced != steps.repeated:
            x = self.op(
                "Expand", self.op("Reshape", x, ints(0, *steps.spaced)), ints(1, *steps.repeated)
            )
        return self.op("Reshape", x, ints(0, *steps.shape))

    def activation(self, x: str) -> str:
        layer = self.layer
        match layer["type"]:
            case "relu6":
                return self.op("Clip", x, 0.0, 6.0)
            case "clamp":
                return self.op("Clip", x, layer["min"], layer["max"])
            case "leaky_relu":
                return self.op("LeakyRelu", x, alpha=layer["slope"])
            case "elu":
                return self.op("Elu", x, alpha=layer["alpha"])
            case "hardsigmoid":
                return self.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)
            case "scale":
                return self.op("Mul", x, layer["factor"])
            case "shift":
                return self.op("Add", x, layer["by"])
            case "power":
                return self.op("Pow", x, layer["exponent"])
            case "silu":
                return self.op("Mul", x, self.op("Sigmoid", x))
            case "mish":
                return self.op("Mul", x, self.op("Tanh", self.op("Softplus", x)))
            case "gelu":
                curve = self.op("Erf", self.op("Div", x, math.sqrt(2)))
            case "gelu_tanh":
                cubic = self.op("Add", x, self.op("Mul", self.op("Pow", x, 3.0), 0.044715))
                curve = self.op("Tanh", self.op("Mul", cubic, math.sqrt(2 / math.pi)))
        return self.op("Mul", self.op("Mul", x, self.op("Add", curve, 1.0)), 0.5)

    def add(self, layer: Layer, inputs: list[str]) -> str:
        self.layer, kind = layer, layer["type"]
        if kind == "tensor":
            shape = self.op("Concat", self.op("Shape", "images", end=1), ints(1, 1, 1), axis=0)
            return self.op("Expand", self.tensor("weight", 1, *layer["shape"]), shape)
        self.shape, x = self.network.layers[layer["from"][0]]["shape"], inputs[0]
        match kind:
            case "conv" | "linear" | "norm" | "group_norm" | "layer_norm" | "resize" | "rearrange":
                return str(getattr(self, kind)(x))
            case "maxpool" | "avgpool":
                return self.pool(x)
            case "adaptive_avgpool":
                return self.adaptive_pool(x)
            case "blurpool":
                weight = np.tile(blur_filter(layer["size"][0]), (self.shape[0], 1, 1, 1))
                x = self.pad(x, "reflect")
                return self.op("Conv", x, weight, strides=layer["stride"], group=self.shape[0])
            case "pad":
                return self.pad(x, layer["mode"])
            case "layer_scale":
                return self.op("Mul", x, self.tensor("weight", -1, 1, 1))
            case "concat":
                return self.op("Concat", *inputs, axis=1)
            case "split":
                first = layer["first"]
                return self.op("Slice", x, ints(first), ints(first + layer["count"]), ints(1))
            case "mean" | "sum":
                axes = [1 + i for i in range(3) if layer["over"][i]]
                is_mean = kind == "mean"
                return (
                    self.op("ReduceMean", x, axes=axes)
                    if is_mean
                    else self.op("ReduceSum", x, ints(*axes))
                )
        return self.op(PLAIN[kind], *inputs) if kind in PLAIN else self.activation(x)


def write_onnx(network: Network, path: Path) -> None:
    builder, values = Builder(network), ["images"]
    for layer in network.layers[1:]:
        values.append(builder.add(layer, [values[index] for index in layer["from"]]))
    builder.nodes.append(helper.make_node("Flatten", values[-1:], ["logits"], "logits"))
    images, logits = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])
        for name, shape in (
            ("images", network.layers[0]["shape"]),
            ("logits", network.layers[-1]["shape"][:1]),
        )
    )
    model = helper.make_model(
        helper.make_graph(builder.nodes, "convoy", [images], [logits], builder.initializers),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="convoy",
        producer_version=VERSION,
    )
    helper.set_model_props(model, network.metadata)
    onnx.checker.check_model(model)
    onnx.save(model, path, "protobuf")
