"""A policy as an ONNX model, with its normaliser inside."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rl_pareto.results.policy import Policy
from rl_pareto.results.store_folder import Folder

OPSET, IR_VERSION = 13, 7  # Old enough for any runtime in use.


def to_onnx(policy: Policy) -> onnx.ModelProto:
    """From raw `obs` [N, D] to `mean` and `std` in the environment's units, or to `logits`."""
    outputs = ["logits"] if policy.action_std is None else ["mean", "std"]
    constants: dict[str, np.ndarray] = {}
    nodes, value = [], "obs"
    if policy.terms is not None:
        columns, powers = policy.terms
        constants |= {"columns": columns.astype(np.int64), "powers": powers.astype(np.float32)}
        nodes.append(helper.make_node("Gather", ["obs", "columns"], ["bases"], axis=1))
        nodes.append(helper.make_node("Pow", ["bases", "powers"], ["inputs"]))
        value = "inputs"
    for index, (weights, bias) in enumerate(policy.folded):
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

    graph = helper.make_graph(
        nodes,
        "policy",
        [rows("obs", policy.obs_size)],
        [rows(name, len(bias)) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(
        graph,
        producer_name="rl_pareto",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    bounds = {"action_low": policy.low, "action_high": policy.high}
    helper.set_model_props(
        model, {name: json.dumps(v.tolist()) for name, v in bounds.items() if v is not None}
    )
    return model


def export_onnx(policy: Policy, path: str | Path) -> None:
    path = Path(path)
    if path.suffix.lower() != ".onnx":  # Above all, never the trial's own policy.npz.
        raise ValueError(f"Name the file NAME.onnx, not {path}.")
    Folder.at(path.parent).write(path.name, to_onnx(policy).SerializeToString())
