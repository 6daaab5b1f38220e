"""A network as a PyTorch module."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from convoy.network import Layer, Network, Regrouping, blur_filter, overhang_of, window_of


class StandardizedConv2d(nn.Conv2d):
    def __init__(self, layer: Layer, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.eps, self.scale = layer["eps"], layer["gain"]
        has_gain = "gain" in layer["tensors"]
        self.gain = nn.Parameter(torch.ones(self.out_channels, 1, 1, 1)) if has_gain else None

    def forward(self, x: Tensor) -> Tensor:
        weight = functional.layer_norm(self.weight, self.weight.shape[1:], eps=self.eps)
        gain = self.scale if self.gain is None else self.scale * self.gain
        return self._conv_forward(x, weight * gain, self.bias)


def is_even(layer: Layer) -> bool:
    """Whether a module of PyTorch's can do the padding."""
    return not layer["same"] and layer["padding"][::2] == layer["padding"][1::2]


def module_for(layer: Layer, shape: list[int]) -> nn.Module | None:
    """For a layer that has one. `shape` is its input's."""
    channels, bias = layer["shape"][0], "bias" in layer["tensors"]
    match layer["type"]:
        case "conv":
            kind = functools.partial(StandardizedConv2d, layer) if "eps" in layer else nn.Conv2d
            return kind(
                in_channels=shape[0],
                out_channels=channels,
                kernel_size=tuple(layer["size"]),
                stride=tuple(layer["stride"]),
                padding=tuple(layer["padding"][::2]) if is_even(layer) else 0,
                dilation=tuple(layer["dilation"]),
                groups=layer["groups"],
                bias=bias,
            )
        case "linear":
            return nn.Linear(math.prod(shape) if layer["whole"][0] else shape[0], channels, bias)
        case "norm":
            return nn.BatchNorm2d(channels, layer["eps"], layer["momentum"])
        case "group_norm":
            return nn.GroupNorm(layer["groups"], channels, layer["eps"])
        case "layer_norm":
            return nn.LayerNorm(channels, layer["eps"])
    return None


def padded(
    x: Tensor, padding: list[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    return functional.pad(x, padding[2:] + padding[:2], mode, value) if any(padding) else x


def through_module(layer: Layer, module: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if layer["type"] == "linear" and layer["whole"][0]:
        return module(x.flatten(1))[:, :, None, None]
    if layer["type"] in ("linear", "layer_norm"):
        return module(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    if layer["type"] == "conv" and not is_even(layer):
        x = padded(x, window_of(layer, x.shape[2:])[1])
    return module(x)


def pool(layer: Layer, x: Tensor) -> Tensor:
    takes_most = layer["type"] == "maxpool"
    if any(layer["whole"]):
        sides = [
            1 if whole else side for whole, side in zip(layer["whole"], x.shape[2:], strict=True)
        ]
        return (functional.adaptive_max_pool2d if takes_most else functional.adaptive_avg_pool2d)(
            x, sides
        )
    size, padding = window_of(layer, x.shape[2:])
    stride = layer["stride"]
    if is_even(layer) and takes_most:
        return functional.max_pool2d(x, size, stride, padding[::2], ceil_mode=layer["ceil"])
    if is_even(layer):
        return functional.avg_pool2d(
            x, size, stride, padding[::2], layer["ceil"], layer["count_padding"]
        )
    rows, columns = overhang_of(layer, x.shape[2:])
    beyond = [0, rows, 0, columns]
    whole = [a + b for a, b in zip(padding, beyond, strict=True)]
    if takes_most:
        return functional.max_pool2d(padded(x, whole, value=-math.inf), size, stride)
    counted = padded(x.new_ones(1, 1, *x.shape[2:]), padding, value=float(layer["count_padding"]))
    shares = functional.avg_pool2d(padded(counted, beyond), size, stride)
    return functional.avg_pool2d(padded(x, whole), size, stride) / shares


def blur(layer: Layer, x: Tensor) -> Tensor:
    channels = x.shape[1]
    weight = x.new_tensor(blur_filter(layer["size"][0]).tolist()).expand(channels, 1, -1, -1)
    x = padded(x, layer["padding"], "reflect")
    return functional.conv2d(x, weight, stride=layer["stride"], groups=channels)


def rearrange(layer: Layer, x: Tensor) -> Tensor:
    steps, batch = Regrouping.of(layer, x.shape[1:]), x.shape[0]
    x = x.reshape(batch, *steps.split)
    x = (x.sum(steps.summed) if steps.summed else x).permute(0, *steps.order)
    return (
        x.reshape(batch, *steps.spaced).expand(batch, *steps.repeated).reshape(batch, *steps.shape)
    )


def without_tensors(layer: Layer, inputs: list[Tensor], training: bool) -> Tensor:
    x, kind = inputs[0], layer["type"]
    match kind:
        case "add" | "multiply" | "maximum":
            return getattr(torch, kind)(*inputs)
        case "concat":
            return torch.cat(inputs, 1)
        case "split":
            return x.narrow(1, layer["first"], layer["count"])
        case "maxpool" | "avgpool":
            return pool(layer, x)
        case "adaptive_avgpool":
            pairs = zip(layer["output"], x.shape[2:], strict=True)
            sides = [max(wanted, own) if layer["at_least"] else wanted for wanted, own in pairs]
            return functional.adaptive_avg_pool2d(x, sides)
        case "blurpool":
            return blur(layer, x)
        case "mean" | "sum":
            return getattr(x, kind)([1 + i for i in range(3) if layer["over"][i]], keepdim=True)
        case "rearrange":
            return rearrange(layer, x)
        case "pad":
            x = padded(x, layer["padding"], layer["mode"].replace("zeros", "constant"))
            return x[:, :, :: layer["stride"][0], :: layer["stride"][1]]
        case "resize":
            sides = layer.get("size") or [layer["factor"][i] * x.shape[2 + i] for i in range(2)]
            corners = layer["align_corners"] or None
            return functional.interpolate(x, sides, mode=layer["mode"], align_corners=corners)
        case "dropout":
            return functional.dropout(x, layer["p"], training)
        case "drop_path":
            keep = 1 - layer["p"]
            return (
                x * x.new_empty(x.shape[0], 1, 1, 1).bernoulli_(keep).div_(keep) if training else x
            )
        case "scale":
            return x * layer["factor"]
        case "shift":
            return x + layer["by"]
        case "clamp":
            return x.clamp(layer["min"], layer["max"])
        case "power":
            return x ** layer["exponent"]
        case "leaky_relu":
            return functional.leaky_relu(x, layer["slope"])
        case "elu":
            return functional.elu(x, layer["alpha"])
        case "gelu_tanh":
            return functional.gelu(x, approximate="tanh")
    return (getattr(torch, kind, None) or getattr(functional, kind))(x)


class TorchNetwork(nn.Module):
    """A layer whose tensors have their usual names is a submodule, as in a hand-written model."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.preprocessing = network.preprocessing()
        self._layers = network.layers
        self._paths = {name: name for name in network.arrays}
        self._unlisted: dict[int, nn.Module] = {}  # borrow their tensors at each call
        by_depth = sorted(enumerate(self._layers), key=lambda entry: entry[1]["name"].count("."))
        for index, layer in by_depth:
            with torch.device("meta"):
                module = (
                    module_for(layer, self._layers[layer["from"][0]]["shape"])
                    if layer["from"]
                    else None
                )
            if module is not None and is_usual(layer, module, network):
                owner, last = self._owner_of(layer["name"])
                owner._modules[last] = module
            elif module is not None:
                self._unlisted[index] = module
        for name, facts in network.tensors.items():
            for alias in facts["aliases"] if name.endswith(".running_mean") else ():
                owner, last = self._owner_of(alias.removesuffix(".running_mean"))
                owner._modules[last] = self._owner_of(name)[0]  # buffers stay one only this way
        self._add_tensors(network)

    def _owner_of(self, path: str) -> tuple[nn.Module, str]:
        *outer, last = path.split(".")
        owner: Any = self
        for name in outer:
            if name not in owner._modules:
                owner._modules[name] = nn.Module()
            owner = owner._modules[name]
        return owner, last

    def _add_tensors(self, network: Network) -> None:
        arrays = dict(network.arrays)
        for number, (name, facts) in enumerate(network.tensors.items()):
            tensor = torch.tensor(arrays.pop(name))
            if facts["values"]:
                self._paths[name] = f"_constant{number}"
                self.register_buffer(self._paths[name], tensor, persistent=False)
                continue
            parameter = nn.Parameter(tensor, facts["trains"])
            for path in (name, *facts["aliases"]):
                arrays.pop(path, None)
                owner, last = self._owner_of(path)
                if facts["statistic"]:
                    owner._buffers[last] = tensor
                else:
                    owner._parameters[last] = parameter
        for name, count in arrays.items():  # of a norm's batches
            owner, last = self._owner_of(name)
            owner._buffers[last] = torch.tensor(count)

    def _tensor(self, name: str) -> Tensor:
        owner, last = self._owner_of(self._paths[name])
        return owner._parameters[last] if last in owner._parameters else owner._buffers[last]

    def _call_unlisted(self, index: int, x: Tensor) -> Tensor:
        module, names = self._unlisted[index], dict(self._layers[index]["tensors"])
        if path := names.get("running_mean"):
            names["num_batches_tracked"] = path[: path.rfind(".") + 1] + "num_batches_tracked"
        tensors = {
            key: self._tensor(name).view_as(getattr(module, key)) for key, name in names.items()
        }
        return torch.func.functional_call(module.train(self.training), tensors, x)

    def _compute(self, index: int, inputs: list[Tensor], batch: int) -> Tensor:
        layer = self._layers[index]
        if index in self._unlisted:
            return through_module(layer, functools.partial(self._call_unlisted, index), inputs[0])
        if layer["type"] == "tensor":
            return (
                self._tensor(layer["tensors"]["weight"])
                .view(layer["shape"])
                .expand(batch, -1, -1, -1)
            )
        if layer["type"] == "layer_scale":
            return inputs[0] * self._tensor(layer["tensors"]["weight"]).view(-1, 1, 1)
        if layer["tensors"]:
            owner, last = self._owner_of(layer["name"])
            return through_module(layer, owner._modules[last], inputs[0])
        return without_tensors(layer, inputs, self.training)

    def forward(self, images: Tensor) -> Tensor:
        last_use = {own: index for index, layer in enumerate(self._layers) for own in layer["from"]}
        values = {0: images}
        for index, layer in enumerate(self._layers[1:], 1):
            values[index] = self._compute(
                index, [values[own] for own in layer["from"]], images.shape[0]
            )
            for own in set(layer["from"]):
                if last_use[own] == index:
                    del values[own]
        return values[len(self._layers) - 1].flatten(1)


def is_usual(layer: Layer, module: nn.Module, network: Network) -> bool:
    return all(
        name == f"{layer['name']}.{key}"
        and not network.tensors[name]["values"]
        and network.arrays[name].shape == getattr(module, key).shape
        for key, name in layer["tensors"].items()
    )
