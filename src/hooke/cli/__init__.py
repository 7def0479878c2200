"""The `hooke` command. Each module adds commands, and imports statistics only to run one."""

import os
import sys
from importlib import import_module

_COMMAND_MODULES = [
    "linear",
    "glm",
    "curve",
    "compare",
    "select",
    "mle",
    "predict",
    "bootstrap",
    "everyday",
    "significance",
]


def main() -> None:
    from hooke.cli.app import app
    from hooke.errors import HookeError
    from hooke.text import visible

    for module in _COMMAND_MODULES:
        import_module(f"hooke.cli.{module}")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="hooke")
        finally:
            sys.stdout.flush()
    except HookeError as error:
        message = "\n".join(map(visible, str(error).split("\n")))
    except MemoryError:
        message = "There is not enough memory for this. Use fewer terms or rows."
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        # Python would otherwise try the same write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(141)
        message = str(error)
    sys.exit(f"hooke: {message}")
