"""The command line: each command parses, calls the library, and renders."""

import logging
import os
import sys
import warnings


def main() -> None:
    """Results go to standard output, and all else to standard error. A mistake gets one line."""
    import typer
    from PIL import Image

    from pliant._base.errors import PliantError, gist
    from pliant._cli.app import app
    from pliant._cli.console import Notices, tell

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    log = logging.getLogger("pliant")
    log.handlers, log.propagate = [Notices()], False
    log.setLevel(logging.INFO)
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Pliant has its own limit
    warnings.filterwarnings("ignore", module="PIL")  # they name no file, and what matters is an error
    try:
        status = app(args=sys.argv[1:] or ["--help"], prog_name="pliant", standalone_mode=False) or 0
        sys.stdout.flush()
    except PliantError as error:
        tell(f"Error: {error}")
        status = 1
    except (typer.Abort, KeyboardInterrupt):
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except OSError as error:
        tell(f"Error: {error.filename or 'The system reports'}: {gist(error)}.")
        status = 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the base of its usage errors
            raise
        tell(f"Error: {' '.join(error.format_message().split())} See --help.")
        status = 2
    if status == 130:
        tell("Interrupted. What was finished is saved; run the command again to go on.")
    sys.exit(status)
