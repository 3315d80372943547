"""What result objects share: they print as text, and as HTML in a notebook."""

from html import escape
from typing import TYPE_CHECKING, Any, TypeAlias

from synoro.reporting import printable

if TYPE_CHECKING:
    import pandas as pd

Section: TypeAlias = "str | pd.DataFrame"


class Result:
    _most_rows = 60

    def _sections(self) -> list[Section]:
        """Sentences and tables, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        parts = (
            printable(part)
            if isinstance(part, str)
            else _as_text(part).to_string(max_rows=self._most_rows, max_cols=30)
            for part in self._sections()
        )
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{escape(printable(part))}</p>"
            if isinstance(part, str)
            else _as_text(part).to_html(max_rows=self._most_rows, max_cols=30, border=0)
            for part in self._sections()
        )
        # These classes keep Jupyter from reading dollar signs in labels as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def figure(value: float) -> str:
    """A number to about four digits, or a dash if it is undefined."""
    if value != value:
        return "-"
    return (
        f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4f}" if 0.01 <= abs(value) <= 1 else f"{value:.4g}"
    )


def _as_text(frame: "pd.DataFrame") -> "pd.DataFrame":
    def cell(value: Any) -> str:
        return figure(value) if isinstance(value, float) else printable(value)

    return frame.astype(object).map(cell).rename(index=printable, columns=printable)
