"""What the summaries share: a table of coefficients, and sentences about those that are withheld."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, stdtr

from synoro.linear.basis import Basis
from synoro.linear.least_squares import aliases
from synoro.linear.terms import Mask
from synoro.metrics.intervals import critical_value
from synoro.reporting import listed, shortened
from synoro.results import Result, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd

_MOST_EXPLAINED = 10


class Summary(Result):
    """Arrays follow `names`. A statistic that does not exist is NaN, and `notes` says why."""

    _most_rows = 300

    names: list[str]
    notes: list[str]

    def _test(self, coefficients: Floats, errors: Floats, level: float, degrees: float | None) -> Floats:
        """Set what every summary has, and give each coefficient's ratio to its error."""
        self.level, self.coefficients = level, coefficients
        self.std_errors = np.where(np.isnan(coefficients), np.nan, errors)
        ratios = coefficients / np.where(errors > 0, errors, np.nan)
        self.p_values = 2 * (ndtr(-np.abs(ratios)) if degrees is None else stdtr(degrees, -np.abs(ratios)))
        reach = critical_value(level, degrees) * np.where(errors > 0, errors, np.nan)
        self.intervals = np.stack([coefficients - reach, coefficients + reach], axis=-1)
        return ratios

    def _ends(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        return frame.rename(columns={end: f"{100 * self.level:g}% {end}" for end in ("low", "high")})


def figures(values: dict[str, Any]) -> str:
    """Those that exist, in a line."""
    texts = {name: f"{value:,.2f}" if 100 <= abs(value) < 1e7 else figure(value) for name, value in values.items()}
    return ", ".join(f"{name} {text}" for name, text in texts.items() if text != "-")


def p_text(p_value: float) -> str:
    return "p < 1e-300" if p_value < 1e-300 else f"p = {figure(p_value)}"


def whole(value: float) -> Any:
    return int(value) if float(value).is_integer() else value


def reference_note(basis: Basis) -> list[str]:
    levels = ", ".join(basis.terms.get_reference_names().values())
    return [f"Reference levels: {levels}."] if levels else []


def alias_notes(basis: Basis, factor: Floats, kept: Mask, allowed: Mask) -> list[str]:
    if not (allowed & ~kept).any():
        return []
    names, aliased, notes = basis.names, np.flatnonzero(allowed & ~kept), []
    for place, combination in zip(aliased[:_MOST_EXPLAINED], aliases(factor, kept, allowed).T, strict=False):
        others = [names[at] for at in np.flatnonzero(combination) if at != place and at >= basis.first]
        cause = f"a linear function of {listed(others)}" if others else "constant"
        if len(basis.terms.factors[place - basis.first]) > 1:
            cause = "a linear function of earlier terms in these rows"
        notes.append(f"{shortened(names[place])} is aliased: it is {cause}. The tests are for the model without it.")
    rest = [names[at] for at in aliased[_MOST_EXPLAINED:]]
    return notes + ([f"Also aliased: {listed(rest)}."] if rest else [])
