"""What can be checked of cluster.yaml and the Dockerfile with no cloud and no Docker engine."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from botocore.session import Session
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.scripts.scripts import start
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture
def cluster():
    """With Ray's defaults filled in, as `ray up` sees it."""
    return prepare_config(YAML(typ="safe").load(ROOT / "cluster.yaml"))


def test_it_fits_rays_schema(cluster):
    validate_config(cluster)
    with pytest.raises(Exception, match="max_worker"):
        validate_config(cluster | {"max_worker": 1})


def test_the_nodes_fit_ec2s_schema(cluster):
    """Ray passes these on unread."""
    request = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for node in cluster["available_node_types"].values():
        validate_parameters(node["node_config"] | {"MinCount": 1, "MaxCount": 1}, request)


def test_only_workers_are_pre_emptible_and_only_they_run_trials(cluster):
    for name, node in cluster["available_node_types"].items():
        worker = name != cluster["head_node_type"]
        assert ("InstanceMarketOptions" in node["node_config"]) == worker
        assert (node["resources"]["CPU"] > 0) == worker


def test_nothing_is_open_to_the_world_or_installed_by_default(cluster):
    assert cluster["auth_mode"] == "token"
    assert not re.search(r"0\.0\.0\.0|pip install|ray-wheels", str(cluster))
    for node in cluster["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"]


@pytest.mark.parametrize("role", ["head", "worker"])
def test_ray_start_knows_every_flag(cluster, role):
    words = shlex.split(cluster[f"{role}_start_ray_commands"][-1])
    flags = start.make_context("start", words[words.index("start") + 1 :]).params  # Parses only.
    assert flags["head"] == (role == "head")
    assert flags["disable_usage_stats"]


def test_the_images_pytorch_satisfies_the_package():
    """Or installing the package would replace it with a CUDA build."""
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (torch,) = (need for need in map(Requirement, needs) if need.name == "torch")
    assert re.search(r"whl/cpu torch==(\S+)", DOCKERFILE)[1] in torch.specifier


def test_the_image_prepares_the_engine_as_the_user_who_runs_it():
    (user,) = re.finditer(r"^USER (\w+)", DOCKERFILE, re.MULTILINE)
    assert user[1] != "root"
    assert "rl-pareto prepare" in DOCKERFILE[user.end() :]
