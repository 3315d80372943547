"""From a model's name and parameters, as words, to an estimator."""

import ast
from collections.abc import Sequence
from typing import Any

import synoro
from synoro.cli.inputs import one_of
from synoro.reporting import shortened

# For classes, and for a quantity.
_FAMILIES = {
    "svm": ("SVC", "SVR"),
    "knn": ("KNeighborsClassifier", "KNeighborsRegressor"),
    "tree": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "network": ("MLPClassifier", "MLPRegressor"),
    "forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "bagging": ("BaggingClassifier", "BaggingRegressor"),
    "adaboost": ("AdaBoostClassifier",),
    "bayes": ("NaiveBayes",),
    "fuzzy": ("NeuroFuzzyClassifier",),
    "logistic": ("LogisticRegression",),
    "linear": ("LinearRegression",),
    "polynomial": ("PolynomialRegression",),
}
_OTHERS = (
    "Logit",
    "NuSVC",
    "NuSVR",
    "ClusterClassifier",
    "EvolutionarySearchCV",
    "EvolvedNetworkClassifier",
    "SelectedEnsemble",
    "SequentialClassifier",
)
_CLASSES = (*_OTHERS, *(name for names in _FAMILIES.values() for name in names))
_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}


def make_model(word: str, parameters: Sequence[str], has_classes: bool) -> Any:
    try:
        name = one_of(word, [*_FAMILIES, *_CLASSES], "model")
    except ValueError:
        known = ", ".join([*_FAMILIES, *_OTHERS])
        raise ValueError(f"There is no model {shortened(word)} on the command line. Choose from {known}.") from None
    model = getattr(synoro, _FAMILIES.get(name, [name])[0 if has_classes else -1])()
    for parameter in parameters:
        key, equals, value = parameter.partition("=")
        if not equals:
            raise ValueError(f"--param must be NAME=VALUE, as in C=10. Got {shortened(parameter)}.")
        model.set_params(**{one_of(key, list(model.get_params()), f"{type(model).__name__} parameter"): _value(value)})
    return model


def _value(word: str) -> Any:
    try:
        return _WORDS[word.lower()] if word.lower() in _WORDS else ast.literal_eval(word)
    except (RecursionError, SyntaxError, ValueError):
        return word
