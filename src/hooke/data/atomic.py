"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hooke.errors import HookeError


@contextmanager
def atomic_write(path: str | os.PathLike[str], inputs: Iterable[str] = ()) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only if the block ends well."""
    if not isinstance(path, str | os.PathLike):
        raise HookeError(f"Give the path of the file to write, not a {type(path).__name__}.")
    given = Path(path).expanduser()
    target = Path(os.path.realpath(given))
    if target.is_file() and any(os.path.exists(one) and target.samefile(one) for one in inputs):
        raise HookeError(
            f"{str(path)!r} is an input, and would be overwritten. Choose another name."
        )
    draft = target.parent / f".hooke-{secrets.token_hex(6)}.part"
    try:
        if given.exists() and not given.is_file():  # a pipe or a device cannot be replaced
            with given.open("wb") as stream:
                yield stream
            return
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise HookeError(f"Cannot write {str(path)!r}: {cause}. Nothing was changed.") from error
    finally:
        if os.path.exists(draft):
            draft.unlink()
