"""From the words of a command to files, columns and labels."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from synoro.io._files import resolve_output_path
from synoro.reporting import listed, shortened

_PASSED_ON = ("format", "encoding", "decimal", "header", "skip", "text", "dayfirst", "century", "sheet")


def reading_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """As `read_table` names them."""
    sep = "\t" if options["sep"] == r"\t" else options["sep"]
    return {"sep": sep, "missing": options["missing"] or None, **{name: options[name] for name in _PASSED_ON}}


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Before the work, so that none is lost to a mistyped folder."""
    targets = [resolve_output_path(path) for path in outputs if path is not None]
    if len(set(targets)) < len(targets):
        raise ValueError("Two outputs have the same name; give each its own.")
    for target in targets:
        if target.exists() and any(target.samefile(Path(path)) for path in inputs):
            raise ValueError(f"{target.name} is an input, and would be overwritten. Give the output another name.")


def spelt_like(word: str, choices: Sequence[Any]) -> list[Any]:
    """The choice that is written exactly so, or else all that differ only in case, spacing or the form of a number."""

    def loosely(value: Any) -> Any:
        text = " ".join(unicodedata.normalize("NFC", str(value)).casefold().split())
        try:
            return float(text) if math.isfinite(float(text)) else text
        except ValueError:
            return text

    exact = [choice for choice in choices if str(choice) == word]
    return exact or [choice for choice in choices if loosely(choice) == loosely(word)]


def one_of(word: str, choices: Sequence[Any], kind: str) -> Any:
    if len(found := spelt_like(word, choices)) == 1:
        return found[0]
    close = found or get_close_matches(word, list(map(str, choices)), 2)
    hint = f"Did you mean {' or '.join(map(shortened, close))}?" if close else f"There are {listed(choices)}."
    if "column1" in choices and "column2" in choices:
        hint += " If the file has names, give the line that holds them with --header."
    raise ValueError(f"There is no {kind} {shortened(word)}. {hint}")


def read_costs(words: Sequence[str], labels: Sequence[Any]) -> dict[tuple[Any, Any], float]:
    """Labels may themselves hold colons and equals signs, as "<=50K" does."""
    costs: dict[tuple[Any, Any], float] = {}
    for word in words:
        pair, _, number = word.rpartition("=")
        sides = [(pair[:at], pair[at + 1 :]) for at, character in enumerate(pair) if character == ":"]
        try:
            cost = float(number)
        except ValueError:
            sides = []
        if not sides:
            raise ValueError(f"--cost must be ACTUAL:PREDICTED=COST, as in bad:good=5.5. Got {shortened(word)}.")
        known = [ends for ends in sides if all(spelt_like(end, labels) for end in ends)]
        if len(known) > 1:
            raise ValueError(f"--cost {shortened(word)} could name more than one pair of classes.")
        actual, predicted = (one_of(end, labels, "class") for end in (known or sides)[0])
        if costs.setdefault((actual, predicted), cost) != cost and not math.isnan(cost):
            raise ValueError(f"--cost gives {shortened(pair)} twice.")
    return costs
