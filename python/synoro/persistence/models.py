"""Saving and loading models. `docs/files.md` describes the format."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from synoro._core import __version__
from synoro.io._files import PathLike, add_path_to_errors, atomic_write
from synoro.persistence._builder import build_value
from synoro.persistence._container import VERSION, ContainerReader, check_size_limits, write_container
from synoro.persistence._notes import read_notes
from synoro.persistence._reader import Reader
from synoro.persistence._records import SchemaError, require
from synoro.persistence._writer import Writer

__all__ = ["VERSION", "load", "load_with_notes", "save", "save_with_notes"]


def save(model: Any, path: PathLike) -> None:
    """Write one of synoro's estimators, or a pipeline of them, to a file. An existing file is replaced atomically."""
    save_with_notes(model, path, {})


def load(path: PathLike) -> Any:
    """Read a file that `save` wrote, in this version or an earlier one. No code in the file can run."""
    return load_with_notes(path)[0]


def save_with_notes(model: Any, path: PathLike, notes: Mapping[str, Any]) -> None:
    if not _is_model(model):
        remedy = "Save its best_model." if hasattr(model, "best_model") else "Call save(model, path)."
        raise ValueError(f"save needs an estimator, not a {type(model).__name__}. {remedy}")
    with add_path_to_errors(path, "save"):
        writer = Writer()
        try:
            root = writer.encode(model, type(model).__name__)
        except SchemaError as error:
            raise ValueError(f"The model is inconsistent ({error}). Undo any edit since fit, or refit it.") from None
        content = {"synoro": __version__, "notes": dict(notes), "objects": writer.entries, "model": root}
        index = json.dumps(content, separators=(",", ":"), check_circular=False).encode()
        check_size_limits(len(index), writer.array_bytes)
    with atomic_write(path) as file:
        write_container(file, index, writer.buffers, writer.array_bytes)


def load_with_notes(path: PathLike) -> tuple[Any, dict[str, Any]]:
    with add_path_to_errors(path, "load"), Path(path).expanduser().open("rb") as file:
        container = ContainerReader(file)
        try:
            with _report_invalid_content():
                content = json.loads(container.read_index())
                root = Reader(content["objects"], container).decode(content["model"])
        except (ValueError, MemoryError):
            # Damage explains any other error, so it is reported instead.
            container.verify_checksum()
            raise
        container.verify_checksum()
        with _report_invalid_content():
            model = build_value(root)
            require(_is_model(model), f"it holds a {type(model).__name__}, not an estimator")
            return model, read_notes(content["notes"], container.version)


def _is_model(value: Any) -> bool:
    return hasattr(type(value), "fit") or hasattr(type(value), "query")


@contextmanager
def _report_invalid_content() -> Iterator[None]:
    """Malformed content can also fail in a library call or a migration, before a schema rejects it."""
    try:
        yield
    except SchemaError as error:
        raise ValueError(f"It does not describe a model ({error}).") from None
    except (MemoryError, OSError):
        raise
    except Exception as error:  # NumPy, SciPy and pandas have exception types of their own.
        raise ValueError(f"It does not describe a model ({type(error).__name__}: {str(error)[:200]!r}).") from None
