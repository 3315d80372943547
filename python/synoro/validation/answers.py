"""A model's predictions and scores for some rows, with columns that follow the whole table's classes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro._utils.introspection import has_pairwise_decision_function
from synoro.metrics.inputs import Truth, read_truth, relabelled
from synoro.tables import Floats, numeric_targets


class Answers(NamedTuple):
    """`predicted` holds places among the classes, or quantities. `scores` has a column for each class."""

    predicted: NDArray[Any]
    scores: Floats | None
    are_probabilities: bool


@dataclass(frozen=True)
class Asker:
    labels: list[Any] | None  # None for a regression

    def ask(self, model: Any, X: Any) -> Answers:
        predicted = model.predict(X)
        if self.labels is None:
            return self.tidy(model, predicted, None)
        return Answers(self._codes(predicted), self.scores(model, X), hasattr(model, "predict_proba"))

    def scores(self, model: Any, X: Any, method: str | None = None) -> Floats | None:
        """From `method`, or by default from the model's probabilities or decisions, whichever it has."""
        method = method or ("predict_proba" if hasattr(model, "predict_proba") else "decision_function")
        are_probabilities = method == "predict_proba"
        if not hasattr(model, method) or (not are_probabilities and has_pairwise_decision_function(model)):
            return None
        return self._by_class(model, getattr(model, method)(X), are_probabilities)

    def constant(self, label: Any, rows: int, like: Answers) -> Answers:
        """The answers of a model that knows one class, with the kind of scores that `like` has."""
        assert self.labels
        is_known = np.tile([label == each for each in self.labels], (rows, 1))
        scores = is_known * 1.0 if like.are_probabilities else np.where(is_known, np.inf, -np.inf)
        return Answers(is_known.argmax(axis=1), None if like.scores is None else scores, like.are_probabilities)

    def tidy(self, model: Any, predicted: Any, scores: Any) -> Answers:
        if self.labels is None:
            return Answers(numeric_targets(np.ravel(predicted), len(predicted), "A prediction"), None, False)
        codes, are_probabilities = self._codes(predicted), hasattr(model, "predict_proba")
        if scores is None or (not are_probabilities and has_pairwise_decision_function(model)):
            return Answers(codes, None, False)
        return Answers(codes, self._by_class(model, scores, are_probabilities), are_probabilities)

    def _codes(self, predicted: Any) -> NDArray[Any]:
        return read_truth(np.ravel(predicted), self.labels).codes

    def _by_class(self, model: Any, scores: Any, are_probabilities: bool) -> Floats:
        assert self.labels is not None
        scores = np.asarray(scores, dtype=np.float64)
        if np.isnan(scores).any():
            raise ValueError("The model's scores include NaN.")
        own = Truth(list(np.asarray(model.classes_).tolist()), np.arange(len(model.classes_)), None)
        # A class that the fold lacked can never be the answer.
        table = np.full((len(scores), len(self.labels)), 0 if are_probabilities else -np.inf, np.float64)
        table[:, relabelled(own, self.labels).codes] = (
            np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        )
        return table
