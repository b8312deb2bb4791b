"""A policy as an ONNX model, with its normaliser inside."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from rl_pareto.policy.graphs import OnnxGraph
from rl_pareto.policy.policy import Policy

OPSET, IR_VERSION = 13, 7  # Old enough for any runtime in use.


class _Builder:
    """Values go by their names. An array among a node's inputs becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.versions: dict[str, Any] = {
            "ir_version": IR_VERSION,
            "opset_imports": [helper.make_opsetid("", OPSET)],
        }

    def input(self, name: str, width: int) -> str:
        self.inputs.append(_rows(name, width))
        return name

    def output(self, name: str, value: str, width: int) -> None:
        self.outputs.append(_rows(self.apply("Identity", value, name=name), width))

    def apply(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"value_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def columns(self, value: str, start: int, stop: int) -> str:
        return self.apply("Slice", value, [start], [stop], [1])

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        kind = np.float32 if array.dtype.kind == "f" else np.int64
        self.constants.append(numpy_helper.from_array(array.astype(kind), name))
        return name


def _rows(name: str, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", width])


def to_onnx(policy: Policy) -> onnx.ModelProto:
    """From raw `obs` [N, D] to `mean` and `std` in the environment's units, and to `logits`."""
    model, graph = _Builder(), policy.graph and policy.graph.portable()
    inputs = seen = _observation(model, policy)
    if policy.terms is not None:
        bases = model.apply("Gather", seen, policy.terms[0], axis=1)
        inputs = model.apply("Pow", bases, policy.terms[1].astype(float))
    outputs = _traced(model, policy, graph, inputs) if graph else _perceptron(model, policy, inputs)

    means = 0 if policy.action_std is None else len(policy.action_std)
    if policy.action_std is not None:
        model.output("mean", model.columns(outputs, 0, means), means)
        noise = policy.action_std * (not policy.greedy)
        model.output("std", model.apply("Expand", noise, model.apply("Shape", "mean")), means)
    if options := policy.width - means:
        logits = model.columns(outputs, means, policy.width)
        if (start := policy.mask_start) is not None:
            is_barred = model.apply("Equal", model.columns(seen, start, start + options), 0.0)
            logits = model.apply("Where", is_barred, -1e9, logits)
        model.output("logits", logits, options)
    if policy.state_size:
        model.output("next_state", "net/next_state", policy.state_size)

    whole = helper.make_graph(model.nodes, "policy", model.inputs, model.outputs, model.constants)
    result = helper.make_model(whole, producer_name="rl_pareto", **model.versions)
    about: dict[str, Any] = {"action_low": policy.low, "action_high": policy.high}
    about |= {"spent": policy.budget_names or None, "choices": policy.choices or None}
    texts = {k: json.dumps(np.asarray(v).tolist()) for k, v in about.items() if v is not None}
    helper.set_model_props(result, texts)
    return result


def _observation(model: _Builder, policy: Policy) -> str:
    """The environment's own, then any mask that it gives beside it, then any budgets."""
    masks, budgets = sum(policy.choices) * policy.needs_mask, len(policy.budget_names)
    parts = [model.input("obs", policy.obs_size - masks - budgets)]
    if masks:
        parts.append(model.input("mask", masks))
    if policy.budget_limits is not None:
        shares = model.apply(
            "Div", model.input("spent", budgets), np.maximum(policy.budget_limits, 1e-30)
        )
        parts.append(model.apply("Clip", shares, -2.0, 2.0))
    return model.apply("Concat", *parts, axis=1)


def _perceptron(model: _Builder, policy: Policy, value: str) -> str:
    for depth, layer in enumerate(policy.folded):
        value = model.apply(policy.activation.title(), value) if depth else value
        value = model.apply("Gemm", value, *layer)
    return value


def _traced(model: _Builder, policy: Policy, graph: OnnxGraph, inputs: str) -> str:
    inner = compose.add_prefix(onnx.load_from_string(graph.model), "net/")
    shift, scale, centre, half_width = policy.scales
    model.apply("Mul", model.apply("Sub", inputs, shift), scale, name="net/inputs")
    if graph.state_size:
        model.apply("Identity", model.input("state", graph.state_size), name="net/state")
    model.nodes += inner.graph.node
    model.constants += inner.graph.initializer
    model.versions = {"ir_version": inner.ir_version, "opset_imports": inner.opset_import}
    return model.apply("Add", model.apply("Mul", "net/outputs", half_width), centre)
