"""What reaches the user's terminal: results, warnings, and mistakes without a traceback."""

import json
import math
import re
import sys
import warnings
from typing import Any

import click

from synoro.reporting import printable

_KEYWORD = re.compile(
    r"\b(format|encoding|sep|decimal|header|skip|missing|text|dayfirst|century|sheet|positive)=(?=(\S?))"
)


class PlainErrors(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(context)
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f": {error.filename}" if error.filename else ""
            raise click.ClickException(printable(f"{error.strerror or error}{where}")) from None
        except (TypeError, ValueError) as error:
            raise click.ClickException(_in_own_words(str(error))) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory for this table.") from None


def _in_own_words(message: str) -> str:
    """Python's keywords become options."""
    spelt = _KEYWORD.sub(lambda match: f"--{match[1]}{' ' * (match[2] not in ',.)')}", message)
    return printable(" ".join(spelt.splitlines()))


def _show_warning(message: Any, *where: Any, **more: Any) -> None:
    tell(f"Warning: {_in_own_words(str(message))}")


def tell(text: str) -> None:
    click.echo(printable(text), err=True)


def echo(text: str) -> None:
    """A character that the terminal's encoding lacks is written as an escape."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def echo_json(content: Any) -> None:
    click.echo(json.dumps(_as_json(content), indent=2, allow_nan=False))


def _as_json(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, (int, str)) else str(value)
