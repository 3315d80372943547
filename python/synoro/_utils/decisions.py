"""The predictions that a model's wrappers make from the outputs of its final estimator."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro._utils.introspection import get_delegate, get_final_estimator, postprocesses_predictions
from synoro.tables import Floats


class _IdentityModel:
    """Stands in for a final estimator. Its input is that estimator's output: class probabilities, or one value."""

    def __init__(self, classes: NDArray[Any] | None) -> None:
        self.classes_ = classes

    def predict_proba(self, outputs: Floats) -> Floats:
        return outputs

    def predict(self, outputs: Floats) -> NDArray[Any]:
        return outputs[:, 0] if self.classes_ is None else self.classes_[outputs.argmax(axis=1)]


def predict_from_outputs(model: Any, outputs: Floats) -> NDArray[Any]:
    """Returns what `model` predicts where its final estimator gives `outputs`, of shape (rows, classes) or (rows, 1).

    The wrappers' own `predict` methods run, so that costs, calibration, priors and target scaling are defined once.
    """
    wrappers = []
    estimator = model
    while estimator is not None:
        if postprocesses_predictions(estimator):
            wrappers.append(estimator)
        estimator = get_delegate(estimator)

    classes = getattr(get_final_estimator(model), "classes_", None)
    if wrappers and classes is not None:
        # A stage in between may have dropped all the rows of a class.
        all_classes = get_delegate(wrappers[-1]).classes_
        outputs = outputs @ np.equal.outer(classes, all_classes) if len(all_classes) > len(classes) else outputs
        classes = all_classes
    predictor: Any = _IdentityModel(classes)
    for wrapper in map(copy, reversed(wrappers)):
        wrapper.model_ = predictor
        predictor = wrapper
    return predictor.predict(outputs)
