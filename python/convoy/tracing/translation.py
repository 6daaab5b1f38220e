"""Goes through an exported program, and gives each of its operations to its rule."""

import inspect
import operator
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.node import map_arg

from convoy.errors import CaptureError
from convoy.tracing import (  # noqa: F401
    arithmetic_rules,
    filter_rules,
    norm_rules,
    pool_rules,
    shape_rules,
)
from convoy.tracing.joins import narrow
from convoy.tracing.layers import Layer, Unsupported, live_layers
from convoy.tracing.registry import RULES, Noise, Standardized, as_view
from convoy.tracing.views import BATCH, Factor, View

# They take only the shape or the type of their first argument.
FACTORIES = re.compile(r"new_\w+|(empty|zeros|ones|full)_like")


def name_of(node: Node) -> str:
    """As in "relu_", for aten.relu_.default."""
    return str(getattr(node.target, "overloadpacket", node.target).__name__)


def place_of(node: Node) -> str:
    stack = list(node.meta.get("nn_module_stack", {}).values())
    path, kind = stack[-1] if stack else ("", "")
    place = f"{path or 'forward'} ({kind.rpartition('.')[2]})" if kind else "forward"
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if "/torch/" not in frame[0]]
    return f"{place}, at {':'.join(own[-1])}" if own else place


def leaves(value: Any) -> list[Any]:
    is_list = isinstance(value, list | tuple)
    return [leaf for own in value for leaf in leaves(own)] if is_list else [value]


class Translator:
    """An operation that fails gives its error as its value, which matters only if it is used."""

    def __init__(self, program: ExportedProgram, names: Mapping[str, str]) -> None:
        """`names` has, for each key of the state dict, the first one with that tensor."""
        self.program, self.names = program, names
        self.values: dict[Node, Any] = {}
        self.makers: dict[Layer, Node] = {}

    def output(self) -> Layer:
        inputs = {spec.arg.name: spec.target for spec in self.program.graph_signature.input_specs}
        for node in self.program.graph.nodes:
            if node.op == "placeholder":
                self.values[node] = self.input_for(node, inputs[node.name])
            elif node.op == "call_function":
                self.call(node)
            elif node.op == "get_attr":
                self.values[node] = None
        return self.logits(leaves(node.args))

    def input_for(self, node: Node, target: str | None) -> Any:
        shape = tuple(node.meta["val"].shape)
        if target is None:
            return View.of_map(Layer("input", [], shape[1:]), [Factor(BATCH, 1, shape[0])])
        if target not in self.names:
            return self.program.constants[target].detach().clone()
        return View.of_tensor(self.names[target], shape) if 0 not in shape else torch.empty(shape)

    def refusal(self, node: Node, reason: object) -> CaptureError:
        return CaptureError(
            f"cannot capture {name_of(node)} in {place_of(node)}: {reason}; write that part with "
            "the operations that the manual lists for capture"
        )

    def call(self, node: Node) -> None:
        name = name_of(node)
        in_place = name.endswith("_") and not name.endswith("__")
        try:
            value = self.evaluate(node, name.removesuffix("_") if in_place else name)
        except Unsupported as reason:
            value = self.refusal(node, reason)
        if isinstance(value, list):
            value = [
                self.refusal(node, own) if isinstance(own, Unsupported) else own for own in value
            ]
        if isinstance(value, View):
            self.makers.setdefault(value.layer, node)
        self.values[node] = value
        if in_place and isinstance(node.args[0], Node):
            self.write(node.args[0], value, node)

    def write(self, target: Node, value: Any, writer: Node) -> None:
        """Also to the tensor of which the target is a part, or a reshaping."""
        self.values[target], before = value, self.values[target]
        if target.op == "placeholder" and isinstance(before, View) and not before.has_batch:
            self.values[target] = before
            if not str(before.source()).endswith("num_batches_tracked"):
                raise self.refusal(writer, f"it changes {before.source()} as it runs")
        if (
            target.op != "call_function"
            or not target.args
            or not isinstance(base := target.args[0], Node)
        ):
            return
        name, whole = name_of(target), self.values[base]
        if name.endswith("_") or name == "alias":
            self.write(base, value, writer)
        elif name in ("slice", "select", "view") and not isinstance(value, torch.Tensor | Noise):
            try:
                is_fine = isinstance(value, View) and isinstance(whole, View | torch.Tensor)
                updated = self.put_back(target, as_view(whole), value) if is_fine else value
            except Unsupported as reason:
                updated = self.refusal(writer, reason)
            self.write(base, whole if isinstance(whole, CaptureError) else updated, writer)

    def put_back(self, target: Node, whole: View, part: View) -> View:
        if name_of(target) == "view":
            return part.reshape(whole.shape)
        own = self.arguments(target)
        dim, length = own["dim"] % len(whole.dims), whole.shape[own["dim"]]
        if "index" in own:
            start, stop, step = own["index"] % length, own["index"] % length + 1, 1
            part = View.of(part.layer, [*part.dims[:dim], (), *part.dims[dim:]])
        else:
            start, stop, step = slice(own["start"], own["end"], own["step"]).indices(length)
        if step != 1:
            raise Unsupported("it writes to a slice that has a step")
        before, after = (
            [narrow(whole, dim, a, b)] if b > a else [] for a, b in ((0, start), (stop, length))
        )
        return shape_rules.cat([*before, part, *after], dim)

    def arguments(self, node: Node) -> dict[str, Any]:
        """By name, with the defaults."""
        schema = node.target._schema.arguments
        given = {own.name: own.default_value for own in schema if own.has_default_value()}
        given |= dict(zip((own.name for own in schema), node.args, strict=False)) | node.kwargs
        given["x"] = given.pop(schema[0].name)
        return dict(map_arg(given, self.values.__getitem__))

    def evaluate(self, node: Node, name: str) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), self.values.__getitem__)
        if node.target is operator.getitem:
            return args[0] if isinstance(args[0], CaptureError) else args[0][args[1]]
        if not hasattr(node.target, "_schema"):
            raise Unsupported(
                "it is control flow, a block with its own gradient or precision, or no operation "
                "of PyTorch's"
            )
        if name.startswith("_assert"):
            return None
        result = node.meta["val"]
        if FACTORIES.fullmatch(name):
            return node.target(torch.empty(node.args[0].meta["val"].shape), *args[1:], **kwargs)
        if name in ("type_as", "expand_as", "view_as", "reshape_as"):
            args = (args[0], torch.empty((), dtype=result.dtype).expand(result.shape))
        given = leaves([args, list(kwargs.values())])
        if errors := [own for own in given if isinstance(own, CaptureError)]:
            return errors[0]
        is_random = torch.Tag.nondeterministic_seeded in node.target.tags
        if not is_random and not any(isinstance(own, View | Noise | Standardized) for own in given):
            return node.target(*args, **kwargs)
        if name not in RULES:
            raise Unsupported("Convoy has no such layer")
        known = self.arguments(node) | {"name": name, "result_type": getattr(result, "dtype", None)}
        is_many = isinstance(result, list | tuple)
        known["shape"] = [tuple(own.shape) for own in result] if is_many else tuple(result.shape)
        if is_many and isinstance(result, tuple):  # values and indices
            known["shape"] = known["shape"][0]
        wanted = inspect.signature(RULES[name]).parameters
        for key in known.keys() & wanted.keys():
            if wanted[key].annotation is View:
                known[key] = as_view(known[key])
        return RULES[name](**{key: known[key] for key in known.keys() & wanted.keys()})

    def logits(self, results: list[Any]) -> Layer:
        nodes = [own for own in results if isinstance(own, Node)]
        if len(nodes) != 1:
            raise CaptureError(
                f"in training the module returns {len(nodes)} tensors, and Convoy learns from the "
                "logits alone; build it without auxiliary outputs, as with aux_logits=False, or "
                "wrap it in a module that returns the logits"
            )
        if isinstance(value := self.values[nodes[0]], CaptureError):
            raise value
        shape = list(nodes[0].meta["val"].shape)
        if (
            not isinstance(value, View)
            or not value.has_batch
            or value.dims[0] != (Factor(BATCH, 1, shape[0]),)
            or any(size > 1 for size in shape[2:])
        ):
            raise CaptureError(
                f"the module returns {['N', *shape[1:]]}, and Convoy needs a row of logits for "
                "each image; end it with a pool and a linear layer"
            )
        if (last := name_of(self.makers.get(value.layer, nodes[0]))) in ("softmax", "sigmoid"):
            raise CaptureError(
                f"the module ends in a {last}, which Convoy's losses and predictions would apply "
                "a second time; return the logits"
            )
        output = value.arranged([value.factors[1:], [], []]).layer
        for layer in live_layers(output):
            if "value" in layer.keys:
                raise self.refusal(
                    self.makers[layer], "it pads with minus infinity, and no max-pool follows"
                )
        return output
