"""Runs every benchmark, each in a process of its own, or those that are named."""

import subprocess
import sys

ALL = ("indexing", "startup", "memory", "composition", "arithmetic", "edits", "scenes", "warm", "large", "on_ray")

failed = [name for name in sys.argv[1:] or ALL if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])]
sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)
