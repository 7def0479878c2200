"""The `hooke` command. Each module adds commands, and imports statistics only to run one."""

import gc
import os
import sys
from importlib import import_module

_MODULES = {
    "lm": "linear",
    "glm": "glm",
    "curve": "curve",
    "orthogonal": "curve",
    "mle": "mle",
    "select": "select",
    "compare": "compare",
    "predict": "predict",
    "bootstrap": "bootstrap",
    "describe": "everyday",
    "mean": "everyday",
    "power": "everyday",
    "bayes": "everyday",
    "test": "significance",
}


def main() -> None:
    gc.set_threshold(200_000)  # a short run is mostly imports, which make little garbage
    # OpenBLAS's idle threads spin for 2^this cycles, on cores that a pass could use.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    from hooke.cli.app import app
    from hooke.errors import HookeError
    from hooke.text import visible

    asked = _MODULES.get("".join(sys.argv[1:2]))
    for module in [asked] if asked else _MODULES.values():
        import_module(f"hooke.cli.{module}")
    if sys.stdout is None:
        sys.exit("hooke: Standard output is closed. To discard it, redirect it to a file.")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="hooke")
        finally:
            sys.stdout.flush()
            gc.freeze()  # spares a last collection of everything imported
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
