"""What can be checked of cluster.yaml and the Dockerfile with no cloud and no Docker engine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from botocore.session import Session
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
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


def test_the_pins_cover_and_satisfy_the_package_and_name_no_index():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    text = (ROOT / "constraints.txt").read_text()
    pins = [Requirement(line) for line in text.splitlines()]
    extras = [need for needs in project["optional-dependencies"].values() for need in needs]
    for need in map(Requirement, [*project["dependencies"], *extras]):
        own = [pin for pin in pins if canonicalize_name(pin.name) == canonicalize_name(need.name)]
        assert own and all(str(pin.specifier)[2:] in need.specifier for pin in own), need
    assert "://" not in text
    assert len(re.findall("pip (install|wheel)", DOCKERFILE)) == DOCKERFILE.count("--constraint")


def test_the_image_has_what_the_autoscaler_runs():
    *_, packages = re.findall(r"apt-get install (.*)", DOCKERFILE)
    assert {"openssh-client", "rsync"} <= set(packages.split())


@pytest.mark.parametrize(
    ("config", "asks_pytorch"),
    [("", True), ("global.index-url='http://mirror'", False), (":env:.find-links='/w'", False)],
)
def test_setup_asks_pytorchs_index_only_where_pip_names_none(tmp_path, config, asks_pytorch):
    """Stand-ins for Python, pip and uv note their arguments. No CPU build is ever found."""
    (tmp_path / "scripts").mkdir(), (tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("scripts/setup", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path / name)
    body = 'echo "$UV_DEFAULT_INDEX $*" >>calls\n'
    body += 'case $* in config*) echo "$CONFIG";; *+cpu) exit 1;; esac'
    for name in ("pip", "uv"):
        (tmp_path / ".venv/bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / ".venv/bin" / name).chmod(0o755)
    env = {"PATH": os.environ["PATH"], "PYTHON": "true", "CONFIG": config}

    subprocess.run([tmp_path / "scripts/setup"], env=env, check=True)

    calls = (tmp_path / "calls").read_text()
    assert ("download.pytorch.org" in calls) == (asks_pytorch and sys.platform == "linux")
    last = calls.splitlines()[-1]
    assert "--editable" in last and ("mirror" in last) == ("mirror" in config)


def test_the_image_prepares_the_engine_as_the_user_who_runs_it():
    (user,) = re.finditer(r"^USER (\w+)", DOCKERFILE, re.MULTILINE)
    assert user[1] != "root"
    assert "rl-pareto prepare" in DOCKERFILE[user.end() :]
