"""The network of a policy that is no perceptron: a live module in training, ONNX ever after."""

import io
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

OPSET = 17


@dataclass(frozen=True, eq=False)
class OnnxGraph:
    """Data, not code: it runs without PyTorch and without the class that defined it."""

    model: bytes
    params: np.ndarray
    """[P] flat, for a trial that starts from this policy."""
    outputs: int
    state_size: int

    def __call__(self, inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.state_size:
            return self._session.run(None, {"inputs": inputs})[0], state
        outputs, state = self._session.run(None, {"inputs": inputs, "state": state})
        return outputs, state

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.model, options, ["CPUExecutionProvider"])

    def portable(self) -> OnnxGraph:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}


@dataclass(frozen=True, eq=False)
class TorchGraph:
    stepper: Any
    """Shared with the trial's other policies: each puts its own parameters in before use."""
    params: np.ndarray
    outputs: int
    state_size: int

    def __call__(self, inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import torch

        with torch.no_grad():
            outputs, after = self._loaded()(torch.from_numpy(inputs), torch.from_numpy(state))
        return outputs.numpy(), after.numpy()

    def _loaded(self) -> Any:
        import torch

        if vars(self.stepper).get("holds") is not self.params:
            weights = [weight for weight in self.stepper.parameters() if weight.requires_grad]
            torch.nn.utils.vector_to_parameters(torch.from_numpy(self.params.copy()), weights)
            vars(self.stepper)["holds"] = self.params
        return self.stepper

    def portable(self) -> OnnxGraph:
        """Trace the module, and check the trace on other inputs and another size of batch."""
        import torch

        rng, file = np.random.default_rng(0), io.BytesIO()
        inputs, state = (
            rng.standard_normal((7, size), np.float32)
            for size in (self.stepper.width, self.state_size)
        )
        names = ["inputs", "state"], ["outputs", "next_state"]
        example = torch.from_numpy(inputs[:2] / 2), torch.from_numpy(state[:2])
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    self._loaded() if self.state_size else _stateless(self._loaded()),
                    example if self.state_size else example[:1],
                    file,  # type: ignore[arg-type]
                    input_names=names[0][: 1 + bool(self.state_size)],
                    output_names=names[1][: 1 + bool(self.state_size)],
                    dynamic_axes={name: {0: "N"} for pair in names for name in pair},
                    opset_version=OPSET,
                    dynamo=False,  # The newer exporter takes ten times as long to start.
                )
            graph = OnnxGraph(file.getvalue(), self.params, self.outputs, self.state_size)
            for ours, theirs in zip(graph(inputs, state), self(inputs, state), strict=True):
                if not np.allclose(ours, theirs, 1e-3, 1e-3 * np.abs(theirs).max(initial=1e-3)):
                    raise ValueError(
                        "its trace gives other outputs. Does it branch, or draw noise?"
                    )
        except Exception as error:
            raise ValueError(f"{self.stepper.name} cannot be saved as ONNX: {error}") from error
        return graph


def _stateless(stepper: Any) -> Any:
    import torch

    class Stateless(torch.nn.Sequential):
        def forward(self, inputs: torch.Tensor) -> torch.Tensor:
            return self[0](inputs, None)[0]

    return Stateless(stepper).eval()


Graph = OnnxGraph | TorchGraph
