"""A Ray cluster of two nodes on this machine, and what is tried on it.

`isolated` runs this file with a network and a process table of its own, so it can reach only loopback and see only
its own processes, and they all end with it.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def isolated(*command):
    return [*UNSHARE, "sh", "-c", 'ip link set lo up && "$@"', "-", *map(str, command)]


@contextmanager
def two_nodes():
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    assert [line.partition(":")[0].strip() for line in Path("/proc/net/route").read_text().splitlines()[1:]] == []
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    try:
        yield cluster.address
    finally:
        cluster.shutdown()


def workers():
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().startswith(b"ray::MapWorker"):
                found.append(int(process.name))
    return found


def main(images, model, work):
    import pliant

    def start(name, address):
        command = [sys.executable, "-m", "pliant", "index", images, "-c", f"{work}/{name}", "--model", model]
        return subprocess.Popen([*command, "--ray", address, "--json"], stdout=Path(work, f"{name}.json").open("w"))

    def under_way(name, process):
        while not Path(work, name, "collection.sqlite").exists() or not len(pliant.Collection.open(f"{work}/{name}")):
            assert process.poll() is None
            time.sleep(0.02)
        return process

    with two_nodes() as address:
        process = under_way("worker-killed", start("worker-killed", address))
        assert len(workers()) == 2
        os.kill(workers()[0], signal.SIGKILL)
        assert process.poll() is None
        assert process.wait() == 0

        process = under_way("driver-killed", start("driver-killed", address))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert start("driver-killed", address).wait() == 0
    assert start("local", "local").wait() == 0


if __name__ == "__main__":
    main(*sys.argv[1:])
