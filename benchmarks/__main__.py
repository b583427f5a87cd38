"""Run the named benchmarks, or all of them, each in a process of its own: python -m benchmarks [NAME ...]"""

import subprocess
import sys
from collections.abc import Sequence

DEFAULT_BENCHMARKS = (
    "indexing",
    "kernels",
    "startup",
    "memory",
    "composition",
    "arithmetic",
    "suite",
    "sentences",
    "baselines",
    "edits",
    "reviews",
    "teaching",
    "audits",
    "sure_and_wrong",
    "areas",
    "catalogue",
    "copies",
    "checks",
    "review_speed",
    "scenes",
    "change",
    "real_change",
    "named_change",
    "ground",
    "ground_audits",
    "cell_speed",
    "warm",
    "large",
    "loads",
    "on_ray",
)


def main(names: Sequence[str]) -> None:
    """Run each benchmark even if an earlier one fails, and then exit with an error that names the failures."""
    failed = []
    for name in names:
        status = subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])
        if status != 0:
            failed.append(name)
    if failed:
        sys.exit(f"These did not finish: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULT_BENCHMARKS)
