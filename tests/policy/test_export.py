import json
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import pytest

from rl_pareto.cli.commands import main
from rl_pareto.policy.export import to_onnx
from rl_pareto.policy.policy import Policy

LOW, HIGH = np.float32([0, -np.inf, -4]), np.float32([60, np.inf, 2])


def random_policy(activation, hidden, gaussian):
    rng, sizes = np.random.default_rng(0), (5, *hidden, 3)
    layers = tuple(
        (rng.normal(size=(a, b)) / a**0.5, rng.normal(size=b)) for a, b in pairwise(sizes)
    )
    noise = (np.float32([0.1, 0.2, 0.3]), LOW, HIGH) if gaussian else ()
    return Policy(layers, activation, rng.normal(size=5) * 10, rng.uniform(1, 9, 5), *noise)


def exported(policy, folder):
    (folder / "policy.onnx").write_bytes(to_onnx(policy).SerializeToString())
    onnx.checker.check_model(folder / "policy.onnx", full_check=True)
    return onnxruntime.InferenceSession(folder / "policy.onnx")


@pytest.mark.parametrize("gaussian", [True, False])
@pytest.mark.parametrize(("activation", "hidden"), [("tanh", (8, 4)), ("relu", (8,)), ("tanh", ())])
def test_onnxruntime_takes_the_same_actions(tmp_path, activation, hidden, gaussian):
    policy = random_policy(activation, hidden, gaussian)
    session = exported(policy, tmp_path)
    obs = np.random.default_rng(1).normal(policy.obs_mean, 5, (50, 5)).astype(np.float32)
    expected = (obs - policy.obs_mean) / policy.obs_std
    for index, (weights, bias) in enumerate(policy.layers):
        if index:
            expected = np.tanh(expected) if activation == "tanh" else expected.clip(0)
        expected = expected @ weights + bias

    if gaussian:
        mean, std = session.run(["mean", "std"], {"obs": obs})
        np.testing.assert_allclose(mean, expected * [30, 1, 3] + [30, 0, -1], atol=1e-3)
        np.testing.assert_allclose(std, np.tile([3, 0.2, 0.9], (50, 1)), rtol=1e-6)
        notes = session.get_modelmeta().custom_metadata_map
        actions = mean.clip(json.loads(notes["action_low"]), json.loads(notes["action_high"]))
    else:
        (logits,) = session.run(["logits"], {"obs": obs})
        np.testing.assert_allclose(logits, expected, atol=1e-4)
        actions = logits.argmax(1)
    np.testing.assert_allclose(actions, policy.with_noise(0).act(obs), atol=1e-3)


def test_a_policy_without_noise_exports_none(tmp_path):
    session = exported(random_policy("tanh", (), True).with_noise(0), tmp_path)
    assert session.run(["std"], {"obs": np.zeros((1, 5), np.float32)})[0].tolist() == [[0, 0, 0]]


def test_other_files_are_never_overwritten(tmp_path, capsys):
    (tmp_path / "policy.npz").write_bytes(b"kept")
    assert main(["export", str(tmp_path), str(tmp_path / "policy.npz")]) == 2
    assert "NAME.onnx" in capsys.readouterr().err
    assert (tmp_path / "policy.npz").read_bytes() == b"kept"


def test_a_policy_refuses_an_observation_that_is_not_a_number():
    policy = random_policy("relu", (4,), True)
    with pytest.raises(ValueError, match="not finite"):
        policy.act(np.full(policy.obs_size, np.nan))
