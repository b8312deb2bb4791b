"""Every test gets the product's own start-up of Ray: loopback only, and no metadata query."""

import os

import pytest

from rl_pareto.sweep import cluster
from rl_pareto.tracking import tracker

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)
os.environ.update(cluster.private_environment() | cluster.ONE_THREAD | tracker.QUIET)
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # Or a test without `ray_session` starts a stock Ray.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def ray_session():
    """An embedded Ray in this process, with room for a trial's remote runners and learners."""
    with cluster.embedded(cpus=4):
        yield


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no process is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("sweep", "algorithms"))
