"""The command line: each command parses, calls the library, and renders."""

import gc
import logging
import os
import platform
import sys
import warnings

# Exit statuses. The last two are 128 plus the signal's number, as shells report them.
_BAD_INPUT = 1
_BAD_USAGE = 2
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main() -> None:
    """Run a command. Results go to standard output, and all else to standard error. A mistake gets one line."""
    gc.disable()  # imports make many objects and no garbage, so to look for some would only slow the start
    import typer

    from pliant._base.addresses import without_secrets
    from pliant._base.errors import MissingTextsError, PliantError, gist
    from pliant._cli.app import app
    from pliant._cli.console import tell

    gc.freeze()
    gc.enable()
    _set_up_output()
    try:
        status = app(args=sys.argv[1:] or ["--help"], prog_name="pliant", standalone_mode=False) or 0
        sys.stdout.flush()
    except PliantError as error:
        if isinstance(error, MissingTextsError) and sys.argv[1] == "study":
            print(*error.texts, sep="\n")
            tell(f"Listed all {len(error.texts):,} texts that the study needs vectors for.")
        tell(f"Error: {error}")
        status = _BAD_INPUT
    except (typer.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise complain when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _BROKEN_PIPE
    except OSError as error:
        tell(without_secrets(f"Error: {error.filename or 'The system reports'}: {gist(error)}."))
        status = _BAD_INPUT
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the base of its usage errors
            raise
        tell(f"Error: {' '.join(without_secrets(error.format_message()).split())} See --help.")
        status = _BAD_USAGE
    if status == _INTERRUPTED:
        tell("Interrupted. What was finished is saved; run the command again to go on.")
    sys.exit(status)


def _set_up_output() -> None:
    """Let any text be printed, show the library's log as plain lines, and silence warnings that do not help."""
    from PIL import Image

    from pliant._base.progress import PROGRESS_DISPLAY
    from pliant._cli.console import Notices, progress_display

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
            # Windows gives a file or a pipe the old code page, and turns a CSV's line ends into \r\r\n.
            if platform.system() == "Windows" and not stream.isatty() and not os.environ.get("PYTHONIOENCODING"):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    log = logging.getLogger("pliant")
    log.handlers = [Notices()]
    log.propagate = False
    log.setLevel(logging.INFO)
    PROGRESS_DISPLAY.set(progress_display)
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Pliant has its own limit
    warnings.filterwarnings("ignore", module="PIL")  # they name no file, and anything that matters is an error
