"""How long work tells its caller how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

Progress = Callable[[str, int, int], None]  # called with the stage, the steps done and the steps in all

# Cells are computed by whichever call first needs them, so a program sets this to show the progress of any.
# It is entered for each run, and gives a callback or None.
PROGRESS_DISPLAY: ContextVar[Callable[[], AbstractContextManager[Progress | None]]] = ContextVar(
    "display", default=nullcontext
)
