"""A real Ray cluster of one-core nodes on this machine, which contacts nothing outside it."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: nodes take the loopback address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_worker_niceness": "0",  # else other work on this machine starves the workers
    # A dead node is noticed in seconds, not in half a minute.
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_initial_delay_ms": "0",
}
NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1"}


@contextmanager
def loopback_cluster(nodes: int) -> Iterator[Any]:
    """A `ray.cluster_utils.Cluster`. Processes started inside the block can connect to it."""
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        private = {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": directory}
        stack.enter_context(mock.patch.dict(os.environ, ENVIRONMENT | private))
        import ray
        from ray.cluster_utils import Cluster

        # Ray reads this on import, which may have come before the environment was set.
        stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        # With the dashboard and usage reports off, Ray still starts the dashboard's process,
        # which asks cloud metadata addresses where it is and reports that reports are off.
        stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        cluster = Cluster()
        stack.callback(cluster.shutdown)
        stack.callback(ray.shutdown)
        cluster.add_node(include_dashboard=False, no_monitor=True, **NODE)
        for _ in range(nodes - 1):
            cluster.add_node(**NODE)
        yield cluster
