"""A fuzzy system's rules, in the user's names and units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from synoro import plots
from synoro._utils.decisions import predict_from_outputs
from synoro._utils.input_columns import trace_input_column
from synoro.hybrid.fuzzy_system import FuzzySystem
from synoro.reporting import printable
from synoro.results import Result, Section, figure
from synoro.tables import Floats, TableEncoder

_MOST_CONDITIONS = 6
_MOST_PLOTTED = 6
_DAY = 86_400


class FuzzyRules(Result):
    """`str` gives every condition, and `repr` the strongest of each rule.

    The names, units and predictions are those of `model`, whose final estimator is the fuzzy system.

    Attributes
    ----------
    conclusions : frame
        For each rule, its `weight`, its `share` of the firing on the training rows, its score for each class, and
        the `prediction` for a row on which it alone fires.
    """

    def __init__(
        self,
        model: Any,
        encoder: TableEncoder,
        system: FuzzySystem,
        extents: Floats,
        shares: Floats,
        labels: Sequence[Any],
    ) -> None:
        schema, rules = encoder._schema, pd.RangeIndex(1, len(shares) + 1, name="rule")
        self._labels, self._scores = labels, system.conclusions
        self.conclusions = pd.DataFrame(self._scores, rules, [f"score:{label}" for label in labels])
        self.conclusions.insert(0, "share", shares)
        self.conclusions.insert(0, "weight", np.exp(system.biases[:, 0] - system.biases.max()))
        probabilities = np.exp(system.log_probabilities(np.eye(len(rules)))).T
        self.conclusions["prediction"] = predict_from_outputs(model, probabilities)
        self._dates: set[str] = set()
        self._extents: dict[str, Floats] = {}
        quantities, flags, parts = (
            iter(zip(system.centres.T, system.sharpness.T, extents.T, strict=True)),
            iter(system.dislikes.T),
            [],
        )
        for entry, (place, _) in enumerate(encoder._layout):
            column = trace_input_column(model, schema, place)
            common = {"rule": rules, "column": column.name}
            if column.is_date:
                self._dates.add(column.name)
            if place in encoder._levels:
                levels = encoder._levels[place]
                dislikes = np.array([next(flags) for _ in levels.values]).reshape(-1, len(rules))
                spread = np.sqrt(levels.shares @ (dislikes - levels.shares @ dislikes) ** 2)
                for level, own in zip(levels.values, dislikes, strict=True):
                    parts.append(
                        pd.DataFrame({**common, "level": level, "degree": np.exp(-own), "_force": spread})[
                            dislikes.any(axis=0)
                        ]
                    )
            else:
                centres, sharpness, ends = next(quantities)
                shift = encoder._shifts[entry]
                unit = encoder._spreads[entry]
                if column.scalings:
                    shift, one_unit_above = column.unscale(np.array([shift, shift + unit]))
                    unit = one_unit_above - shift
                width = unit / np.sqrt(np.where(sharpness > 0, sharpness, np.nan))
                # The standard deviation of the condition's logarithm, were the column normal.
                force = sharpness * np.sqrt(centres**2 + 0.5)
                parts.append(
                    pd.DataFrame({**common, "centre": shift + unit * centres, "width": width, "_force": force})[
                        sharpness > 0
                    ]
                )
                self._extents[column.name] = shift + unit * ends
        frame = pd.concat(parts).reindex(columns=["rule", "column", "centre", "width", "level", "degree", "_force"])
        self._conditions = frame.sort_values(["rule", "_force"], ascending=[True, False], kind="stable")

    def to_frame(self) -> pd.DataFrame:
        """A row for each condition. The membership is `exp(-((x - centre) / width)² / 2)`, or a level's `degree`."""
        return self._conditions.drop(columns="_force").reset_index(drop=True)

    def plot(self, ax: Any = None, column: Any = None) -> Any:
        conditions = self._conditions.drop_duplicates(["rule", "column"])
        forces = conditions["_force"].to_numpy() * self.conclusions["share"][conditions["rule"]].to_numpy()
        used = pd.Series(forces).groupby(conditions["column"].to_numpy()).sum().sort_values(ascending=False).index
        if not len(used) or (column is not None and str(column) not in used):
            raise ValueError(f"No rule has a condition on {'any column' if column is None else repr(column)}.")
        if column is not None or ax is not None or len(used) == 1:
            return self._draw(ax, used[0] if column is None else str(column))
        shown = used[:_MOST_PLOTTED]
        axes = plots.grid(-(-len(shown) // 3), min(len(shown), 3))
        for own, name in zip(axes.flat, shown, strict=False):
            self._draw(own, name)
        for spare in axes.flat[len(shown) :]:
            spare.remove()
        return axes

    def _draw(self, ax: Any, column: str) -> Any:
        series = []
        for rule, own in self._conditions[self._conditions["column"] == column].groupby("rule"):
            name, colour = f"rule {rule} → {self.conclusions['prediction'][rule]}", f"C{(rule - 1) % 10}"
            if column in self._extents:
                x = np.linspace(self._extents[column][0], self._extents[column][1], 200)
                degrees = np.exp(-(((x - own["centre"].item()) / own["width"].item()) ** 2) / 2)
                series.append(
                    plots.Line(name, x.astype("M8[s]") if column in self._dates else x, degrees, style=colour)
                )
            else:
                series.append(
                    plots.Line(name, own["level"].astype(str).to_numpy(object), own["degree"], style=colour + "o:")
                )
        ax = plots.lines(ax, series, column, "membership")
        ax.set_ylim(0, 1.05)
        if column not in self._extents or column in self._dates:
            for label in ax.get_xticklabels():
                label.set(rotation=25, ha="right")
        return ax

    def __str__(self) -> str:
        return "\n\n".join(map(printable, self._sentences(None)))

    def _sections(self) -> list[Section]:
        return list(self._sentences(_MOST_CONDITIONS))

    def _sentences(self, most: int | None) -> list[str]:
        sentences = []
        for rule, (weight, share) in self.conclusions[["weight", "share"]].iterrows():
            own = self._conditions[self._conditions["rule"] == rule].groupby("column", sort=False)
            words = [self._condition(column, rows) for column, rows in own]
            shown = words[:most] + ([f"{len(words) - most} weaker conditions"] if most and words[most:] else [])
            prediction = self.conclusions["prediction"][rule]
            scores = self._scores[rule - 1]
            is_predicted = np.array([label == prediction for label in self._labels])
            log_odds = scores.max(where=is_predicted, initial=-np.inf) - scores[~is_predicted].max()
            sentences.append(
                f"{rule}. IF {' AND '.join(shown) or 'anything'} THEN {prediction} "
                f"(log odds {log_odds:.1f}); weight {weight:.2g}, {share:.0%} of the firing"
            )
        return sentences

    def _condition(self, column: str, rows: pd.DataFrame) -> str:
        if column not in self._extents:
            degrees = rows.sort_values("degree", ascending=False, kind="stable")[["level", "degree"]].to_numpy()
            named = ", ".join(f"{level}: {round(degree, 2):g}" for level, degree in degrees)
            return f"{column} is in {{{named}}}"
        centre, width = rows["centre"].item(), rows["width"].item()
        if column in self._dates:
            return f"{column} is about {np.datetime64(int(centre), 's').astype('M8[m]')} ± {figure(width / _DAY)} days"
        # The centre gets the digits that its width makes meaningful.
        digits = max(0, 1 - int(np.floor(np.log10(width))))
        return f"{column} is about {centre:z,.{digits}f} ± {width:,.{digits}f}"
