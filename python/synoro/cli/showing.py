"""`synoro show`."""

from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError

from synoro._utils.input_columns import trace_input_column
from synoro._utils.introspection import get_column_origin, get_input_schema, has_rules, walk_prediction_path
from synoro.cli.terminal import echo, echo_json
from synoro.hybrid.fuzzy_rules import FuzzyRules
from synoro.persistence.models import load_with_notes
from synoro.reporting import printable
from synoro.results import Result, Section
from synoro.tables import Schema, Table, TableEncoder
from synoro.tables._stored_columns import select_columns

_MOST_LISTED = 100
# A sparse table may have far more columns than values. Above this, unnamed columns are listed only where they are used.
_MAX_UNNAMED_COLUMNS = 2**16


def run_show(path: str, as_json: bool) -> None:
    model, notes = load_with_notes(path)
    description = _Description(model, notes)
    if as_json:
        echo_json(
            description.facts
            | {name: frame.reset_index().to_dict("records") for name, frame in description.tables.items()}
        )
    else:
        echo(repr(description))


class _Description(Result):
    _most_rows = 300

    def __init__(self, model: Any, notes: dict[str, Any]) -> None:
        self._layers = list(walk_prediction_path(model))
        self._learner = learner = self._layers[-1]
        schema, costs = get_input_schema(model), self._found("costs")
        self._is_wide = schema is not None and schema.names is None and schema.width > _MAX_UNNAMED_COLUMNS
        facts = {
            "model": type(learner).__name__,
            "parameters": _changed_parameters(learner),
            **{name: text for name, text in notes.items() if isinstance(text, str)},
            "classes": np.asarray(getattr(model, "classes_", []), object).tolist(),
            "costs": isinstance(costs, dict) and {f"{pair[0]}:{pair[1]}": cost for pair, cost in costs.items()},
            "columns": schema and not self._is_wide and [schema.name(index) for index in range(schema.width)],
            "column_count": schema and self._is_wide and schema.width,
            "support_vectors": len(getattr(learner, "support_", ())),
            "training_rows_held": getattr(learner, "n_samples_fit_", 0),
            "members": len(getattr(learner, "estimators_", ())),
        }
        self.facts = {name: value for name, value in facts.items() if value}
        self.tables: dict[str, pd.DataFrame] = {}
        self._details: Any = None
        try:
            self._explain()
        except NotFittedError:
            self.facts["fitted"] = False

    def _found(self, attribute: str) -> Any:
        return next(filter(None, (vars(layer).get(attribute) for layer in reversed(self._layers))), None)

    def _explain(self) -> None:
        learner = self._learner
        if has_rules(learner):
            self._details = learner._build_rules(self._layers[0])
            self.tables["rules"] = self._details.to_frame()
            if isinstance(self._details, FuzzyRules):
                self.tables["conclusions"] = self._details.conclusions
        elif hasattr(learner, "summary") and self._has_inference():
            self._details = learner.summary()
            self._add_coefficient_units()
            self.tables["coefficients"] = self._details.to_frame()
        elif hasattr(learner, "coef_"):
            self.tables["coefficients"] = self._coefficients()
        elif hasattr(learner, "feature_importances_"):
            importances = self._tabulate_by_column(learner.feature_importances_, ["importance"])
            self.tables["importances"] = importances.sort_values("importance", ascending=False, kind="stable")

    def _has_inference(self) -> bool:
        """A summary needs the names of the encoder's columns. Resampled rows void its tests."""
        if self._found("class_counts_"):
            return False
        try:
            return bool(self._learner.summary() and (self._encoder() is None or self._learner._terms().schema.names))
        except ValueError:
            return False

    def _encoder(self) -> TableEncoder | None:
        return next((layer for layer in reversed(self._layers) if isinstance(layer, TableEncoder)), None)

    def _names(self, count: int) -> pd.Index:
        learner, encoder, schema = self._learner, self._encoder(), get_input_schema(self._learner)
        choices = (
            encoder.get_feature_names_out() if encoder else (),
            getattr(learner, "coef_names_", getattr(learner, "coded_names_", ())),
            [schema.name(place) for place in range(schema.width)] if schema else (),
            range(count),
        )
        return pd.Index(next(names for names in choices if len(names) == count), name="column")

    def _tabulate_by_column(self, values: Table, labels: list[str]) -> pd.DataFrame:
        """`values` has a row for each label, and a column for each of the learner's."""
        matrix = sparse.csr_array(values if sparse.issparse(values) else np.atleast_2d(values))
        if not self._is_wide:
            return pd.DataFrame(matrix.toarray().T, self._names(matrix.shape[1]), labels)
        used_columns = np.unique(matrix.indices)
        names = [trace_input_column(self._layers[0], Schema(matrix.shape[1]), index).name for index in used_columns]
        return pd.DataFrame(select_columns(matrix, used_columns).toarray().T, pd.Index(names, name="column"), labels)

    def _coefficients(self) -> pd.DataFrame:
        learner = self._learner
        frame = self._tabulate_by_column(learner.coef_, self._sides(np.size(learner.intercept_)))
        frame = frame.iloc[np.argsort(-frame.abs().max(axis=1).to_numpy(), kind="stable")]
        self._add_coefficient_units()
        if self._found("standardize"):
            self.facts["target_in"] = "standard deviations"
        intercepts = pd.DataFrame([np.ravel(learner.intercept_)], ["(intercept)"], frame.columns)
        return pd.concat([intercepts, frame]).rename_axis("column")

    def _add_coefficient_units(self) -> None:
        """The last step that scales the columns decides the units."""
        for step in self._layers[:-1]:
            if isinstance(step, TableEncoder):
                if step.scale:
                    self.facts["coefficients_per"] = "standard deviation" if step.scale == "standard" else "range"
            elif (origin := get_column_origin(step, 0)) and (origin.scaling or origin.column_index is None):
                self.facts["coefficients_per"] = f"unit of the output of {type(step).__name__}"

    def _sides(self, count: int) -> list[str]:
        """What each row of coefficients speaks for."""
        labels, machines = getattr(self._learner, "classes_", None), getattr(self._learner, "_machines", None)
        if labels is None:
            return [f"target {at}" for at in range(count)] if count > 1 else ["coefficient"]
        if machines and machines.by_pairs:
            return [f"{labels[first]} against {labels[second]}" for first, second in machines.sides()]
        return [f"for {label}" for label in labels[-count:]]

    def _sections(self) -> list[Section]:
        return [] if self._details else [frame.rename_axis(None) for frame in self.tables.values()]

    def __repr__(self) -> str:
        facts = (f"{name.replace('_', ' ').capitalize()}: {_in_words(value)}" for name, value in self.facts.items())
        details = "" if self._details is None else str(self._details)
        return "\n\n".join(filter(None, ["\n".join(map(printable, facts)), details, super().__repr__()]))


def _changed_parameters(model: Any) -> dict[str, Any]:
    defaults = {name: each.default for name, each in signature(type(model)).parameters.items()}
    given = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    return {name: value for name, value in given.items() if repr(value) != repr(defaults.get(name))}


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_in_words(item)}" for name, item in value.items())
    if isinstance(value, list):
        rest = len(value) - _MOST_LISTED
        return ", ".join(map(_in_words, value[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
