"""For test_campaign.py: runs a campaign on two Ray nodes of its own.

Once both have a run, it does as its first word says: `lose` a node, or `signal` the campaign.
"""

import functools
import signal
import subprocess
import sys
from pathlib import Path

import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster

from tests.running import COMMAND, rows, wait_until

if __name__ == "__main__":
    fault, folder = sys.argv[1], Path(sys.argv[2])
    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    # Even with the dashboard and usage reporting off, this server would ask the clouds' metadata addresses where it is.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # as for nodes that a script starts in the background
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        second = cluster.add_node(**node)
        command = [*COMMAND, "campaign", "--ray", cluster.address, "--out", *sys.argv[2:]]
        with subprocess.Popen(command) as campaign:
            tables = functools.partial(folder.glob, "runs/*/metrics.csv")
            wait_until(lambda: campaign.poll() is not None or sum(bool(rows(path)) for path in tables()) == 2)
            if fault == "signal":
                campaign.terminate()
            else:
                cluster.remove_node(second, allow_graceful=False)
        sys.exit(campaign.returncode)
    finally:
        ray.shutdown()
        cluster.shutdown()
