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

# Makes one file end any process that opens it, as a decoder's crash would.
DIE_ON_OPENING = """
import os, sys
sys.addaudithook(lambda event, details: event == "open" and str(details[0]).endswith("/0/7.png") and os._exit(1))
"""


def isolated(*command):
    """Return a command line that runs `command` in namespaces of its own, with loopback up."""
    return [*UNSHARE, "sh", "-c", 'ip link set lo up && "$@"', "-", *map(str, command)]


@contextmanager
def two_nodes():
    """Start the cluster and yield its address. This refuses to run where there is any route to a network."""
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert routes == []
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    try:
        yield cluster.address
    finally:
        cluster.shutdown()


def worker_pids():
    """Return the process ids of Ray Data's workers."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().startswith(b"ray::MapWorker"):
                found.append(int(process.name))
    return found


def main(images, model, work):
    """Index into four collections under `work`: with a worker killed, the driver killed, local Ray, a deadly file."""
    import pliant

    def start(name, address, source=images):
        command = [sys.executable, "-m", "pliant", "index", source, "-c", f"{work}/{name}", "--model", model]
        with Path(work, f"{name}.json").open("w") as report:
            return subprocess.Popen([*command, "--ray", address, "--json"], stdout=report)

    def has_items(name):
        folder = Path(work, name)
        return (folder / "collection.sqlite").exists() and len(pliant.Collection.open(folder)) > 0

    def start_and_await_items(name, address):
        process = start(name, address)
        while not has_items(name):
            assert process.poll() is None
            time.sleep(0.02)
        return process

    with two_nodes() as address:
        process = start_and_await_items("worker-killed", address)
        assert len(worker_pids()) == 2
        os.kill(worker_pids()[0], signal.SIGKILL)
        assert process.poll() is None
        assert process.wait() == 0

        process = start_and_await_items("driver-killed", address)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert start("driver-killed", address).wait() == 0
    assert start("local", "local").wait() == 0

    Path(work, "sitecustomize.py").write_text(DIE_ON_OPENING)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [work, os.environ.get("PYTHONPATH")]))
    assert start("deadly", "local", f"{images}/0").wait() == 0


if __name__ == "__main__":
    main(*sys.argv[1:])
