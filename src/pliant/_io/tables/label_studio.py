"""The tasks of Label Studio as the rows of a table. Predictions are a model's, and are not read."""

from typing import Any

from pliant._base.tags import as_label
from pliant._io.tables.cells import cell_text

_LISTS_OF_LABELS = ("choices", "labels", "rectanglelabels", "polygonlabels", "keypointlabels", "brushlabels")


def is_task(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("data"), dict) and "annotations" in record


def task_row(task: dict[str, Any]) -> dict[str, Any]:
    """Return a task's data, with the labels that its latest annotation gives under the name of each control."""
    annotations = [one for one in task["annotations"] or [] if not one.get("was_cancelled")]
    labels: dict[str, list[str]] = {}
    for result in annotations[-1]["result"] if annotations else []:
        for key in (key for key in _LISTS_OF_LABELS if key in result.get("value", {})):
            labels.setdefault(result["from_name"], []).extend(map(cell_text, result["value"][key]))
    return task["data"] | {name: as_label(own) for name, own in labels.items()}
