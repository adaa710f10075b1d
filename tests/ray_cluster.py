"""Two Ray nodes of one CPU each. Prints the cluster's address and the pid of the second node's raylet."""

import sys
from unittest import mock

if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    # Even with the dashboard and statistics off, that server calls on Ray's and the clouds' services.
    with mock.patch("ray._private.node.Node.start_api_server"):
        cluster.add_node(node_ip_address="127.0.0.1", include_dashboard=False)
    second = cluster.add_node(node_ip_address="127.0.0.1")
    print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
    sys.stdin.read()
    cluster.shutdown()
