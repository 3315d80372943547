"""Reading and writing complete files."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from synoro.reporting import printable

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def add_path_to_errors(path: PathLike, action: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot {action} {printable(os.fspath(path))}. {error}") from None


def resolve_output_path(path: PathLike) -> Path:
    """Return the file that writing to `path` would replace, if it is writable."""
    target = Path(path).expanduser().resolve()
    with add_path_to_errors(path, "write"):
        if target.exists() and not target.is_file():
            raise ValueError("It is a directory or a device, not a file.")
        if not target.parent.is_dir():
            raise ValueError("Its directory does not exist.")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise ValueError("It is read-only, or its directory is.")
    return target


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete, and is otherwise deleted."""
    target = resolve_output_path(path)
    temporary_path = target.with_name(f".synoro-{secrets.token_hex(8)}")
    try:
        with open(temporary_path, "xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
