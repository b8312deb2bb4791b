"""A policy as an ONNX model, with its normaliser inside."""

import json

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from rl_pareto.policy.policy import Policy

OPSET, IR_VERSION = 13, 7  # Old enough for any runtime in use.


def to_onnx(policy: Policy) -> onnx.ModelProto:
    """From raw `obs` [N, D] to `mean` and `std` in the environment's units, or to `logits`."""
    outputs = ["logits"] if policy.action_std is None else ["mean", "std"]
    constants: dict[str, np.ndarray] = {}
    nodes, value = [], "obs"
    budgets = len(policy.budget_names)
    if policy.budget_limits is not None:
        limits = np.maximum(policy.budget_limits, 1e-30)
        constants |= {
            k: np.asarray(v, np.float32)
            for k, v in (("limits", limits), ("least", -2), ("most", 2))
        }
        nodes.append(helper.make_node("Div", ["spent", "limits"], ["shares"]))
        nodes.append(helper.make_node("Clip", ["shares", "least", "most"], ["budgets"]))
        nodes.append(helper.make_node("Concat", ["obs", "budgets"], ["seen"], axis=1))
        value = "seen"
    if policy.terms is not None:
        columns, powers = policy.terms
        constants |= {"columns": columns.astype(np.int64), "powers": powers.astype(np.float32)}
        nodes.append(helper.make_node("Gather", [value, "columns"], ["bases"], axis=1))
        nodes.append(helper.make_node("Pow", ["bases", "powers"], ["inputs"]))
        value = "inputs"
    inner = onnx.ModelProto()
    if graph := policy.graph and policy.graph.portable():
        inner = compose.add_prefix(onnx.load_from_string(graph.model), "net/")
        constants |= dict(
            zip(("shift", "scale", "centre", "half_width"), policy.scales, strict=True)
        )
        nodes.append(helper.make_node("Sub", [value, "shift"], ["centred"]))
        nodes.append(helper.make_node("Mul", ["centred", "scale"], ["net/inputs"]))
        nodes += [helper.make_node("Identity", ["state"], ["net/state"])] * bool(graph.state_size)
        nodes += inner.graph.node
        nodes.append(helper.make_node("Mul", ["net/outputs", "half_width"], ["scaled"]))
        nodes.append(helper.make_node("Add", ["scaled", "centre"], [outputs[0]]))
        if graph.state_size:
            nodes.append(helper.make_node("Identity", ["net/next_state"], ["next_state"]))
    for index, (weights, bias) in enumerate(() if graph else policy.folded):
        if index:
            nodes.append(helper.make_node(policy.activation.title(), [value], [f"hidden_{index}"]))
            value = f"hidden_{index}"
        layer = {f"weights_{index}": weights, f"bias_{index}": bias}
        result = outputs[0] if index == len(policy.folded) - 1 else f"linear_{index}"
        nodes.append(helper.make_node("Gemm", [value, *layer], [result]))
        constants |= layer
        value = result
    if policy.action_std is not None:
        constants["noise"] = policy.action_std * np.float32(not policy.greedy)
        nodes.append(helper.make_node("Shape", ["mean"], ["shape"]))
        nodes.append(helper.make_node("Expand", ["noise", "shape"], ["std"]))

    def rows(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", width])

    def memory(name: str) -> list[onnx.ValueInfoProto]:
        return [rows(name, policy.state_size)] * bool(policy.state_size)

    width = graph.outputs if graph else len(policy.layers[-1][1])
    initial = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    whole = helper.make_graph(
        nodes,
        "policy",
        [
            rows("obs", policy.obs_size - budgets),
            *[rows("spent", budgets)] * bool(budgets),
            *memory("state"),
        ],
        [*(rows(name, width) for name in outputs), *memory("next_state")],
        [*initial, *inner.graph.initializer],
    )
    model = helper.make_model(
        whole,
        producer_name="rl_pareto",
        ir_version=inner.ir_version or IR_VERSION,
        opset_imports=inner.opset_import or [helper.make_opsetid("", OPSET)],
    )
    bounds = {"action_low": policy.low, "action_high": policy.high}
    bounds |= {"spent": np.array(policy.budget_names)} if budgets else {}
    helper.set_model_props(
        model, {name: json.dumps(v.tolist()) for name, v in bounds.items() if v is not None}
    )
    return model
