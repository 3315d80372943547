"""Models whose predictions depend on how missing values, unseen categories and calibration are handled.

Running this file with synoro 0.1.0 and an output directory wrote `version-1-missing-values.synoro` and the
`version-1-cli*` samples. The tables must therefore never change.
"""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import synoro as sy
from sklearn.base import is_regressor
from sklearn.pipeline import make_pipeline

N_SAMPLES = 48
METHODS = ("predict", "predict_proba", "decision_function", "transform", "kneighbors")


def make_training_tables():
    index = np.arange(N_SAMPLES)
    amount = index * 7 % 53 / 13 - 2
    age = 20.0 + index * 17 % 47
    color = np.array(["red", "red", "green", "blue", "red", "green", "gray"])[index * 3 % 7]
    size = pd.Categorical.from_codes(index * 5 // 3 % 3, ["small", "medium", "large"], ordered=True)
    complete = pd.DataFrame({"amount": amount, "age": age, "color": color, "size": size})
    incomplete = complete.assign(age=complete.age.mask(index % 9 == 0), color=complete.color.mask(index % 5 == 1))
    numeric = ["amount", "age"]
    tables = {
        "complete": complete,
        "incomplete": incomplete,
        "numeric": complete[numeric],
        "numeric_incomplete": incomplete[numeric],
    }
    target = 100 + 3 * amount + age / 10 + 4 * (color == "green") + size.codes + index * 11 % 13 / 2
    return tables, target, np.where(target > np.quantile(target, 0.6), "bad", "good")


def make_query_tables():
    complete = make_training_tables()[0]["complete"][:6].astype({"size": object})
    complete["amount"] += 0.1
    every_other = np.arange(len(complete)) % 2 == 0
    return {
        "complete": complete,
        "unseen_category": complete.assign(color=complete.color.mask(every_other, "pink")),
        "missing_category": complete.assign(color=complete.color.mask(every_other)),
        "missing_ordered_category": complete.assign(size=complete["size"].mask(every_other)),
        "missing_number": complete.assign(age=complete.age.mask(every_other)),
    }


def compute_outputs(model, query):
    outputs = {name: getattr(model, name)(query) for name in METHODS if hasattr(model, name)}
    if "kneighbors" in outputs:
        outputs["neighbor_distances"], outputs["kneighbors"] = outputs["kneighbors"]
    final_step = model[-1] if hasattr(model, "steps") else model
    if hasattr(final_step, "coef_names_"):
        outputs["coef_"] = final_step.coef_
    return {name: np.asarray(output) for name, output in outputs.items()}


def make_models():
    """Return (name, unfitted model, name of its training table) for each case."""
    costs = {("bad", "good"): 4}
    learners = {
        "SVC": lambda: sy.SVC(),
        "SVR": lambda: sy.SVR(),
        "LinearRegression": lambda: sy.LinearRegression(),
        "LinearRegression without intercept": lambda: sy.LinearRegression(fit_intercept=False),
        "PolynomialRegression": lambda: sy.PolynomialRegression(interactions=False),
        "Logit": lambda: sy.Logit(),
        "Logit without intercept": lambda: sy.Logit(fit_intercept=False),
        "LogisticRegression": lambda: sy.LogisticRegression(),
        "MLPClassifier": lambda: sy.MLPClassifier(3, max_iter=3, random_state=0),
        "KNeighborsClassifier": lambda: sy.KNeighborsClassifier(metric="euclidean"),
    }
    cases = [(name, make_learner(), "complete") for name, make_learner in learners.items()]
    for name, make_learner in learners.items():
        cases.append((f"TableEncoder, {name}", make_pipeline(sy.TableEncoder(), make_learner()), "incomplete"))
    for options in {}, {"mark_gaps": True}, {"max_levels": 3}, {"mark_gaps": True, "max_levels": 2}, {"impute": None}:
        cases.append((f"TableEncoder {options}", sy.TableEncoder(**options), "incomplete"))
    for table in "numeric", "numeric_incomplete", "incomplete":
        cases.append((f"k-NN on {table}", sy.KNeighborsRegressor(3, weights="distance"), table))
        cases.append((f"Manhattan k-NN on {table}", sy.KNeighborsClassifier(3, p=1, scale="range"), table))
    for model in sy.NaiveBayes(), sy.DecisionTreeClassifier(), sy.SVC():
        cases.append((f"costs over {type(model).__name__}", sy.CostSensitiveClassifier(model, costs), "complete"))
    named_models = [("tree", sy.DecisionTreeClassifier(max_depth=2)), ("bayes", sy.NaiveBayes())]
    frame_encoder = sy.TableEncoder(mark_gaps=True).set_output(transform="pandas")
    for model in (
        sy.NeuroFuzzyClassifier(3, max_iter=5, random_state=0),
        sy.EvolvedNetworkClassifier(2, population=4, generations=2, random_state=0),
        sy.ClusterClassifier(mode="experts", n_clusters=2, random_state=0),
        sy.SequentialClassifier(named_models[0][1], cv=2, random_state=0),
        sy.StackingClassifier(named_models, passthrough=True, cv=2),
        make_pipeline(frame_encoder, sy.LinearRegression()),
    ):
        cases.append((type(model).__name__, model, "incomplete"))
    return cases


def fit_models():
    tables, target, labels = make_training_tables()
    models = {
        name: model.fit(tables[table], target if is_regressor(model) else labels)
        for name, model, table in make_models()
    }
    for y, names in (labels, ["logistic", "SVM", "bayes"]), (target, ["linear", "k-NN"]):
        for name in names:
            result = sy.compare(tables["incomplete"], y, [name], cv=2, refit=name, explain=False)
            models[f"compare, {name}"] = result.best_model
    return models


def record_outputs(model):
    """Return the outputs for each query table that the model accepts."""
    recorded = {}
    for name, query in make_query_tables().items():
        try:
            recorded[name] = compute_outputs(model, query)
        except ValueError:
            continue
    return recorded


def write_cli_samples(output_directory):
    tables, _, labels = make_training_tables()
    table = tables["incomplete"].assign(risk=labels)
    table["age"] = table.age.map(lambda age: "n.a." if np.isnan(age) else f"{age:.1f} y".replace(".", ","))
    table.to_csv(output_directory / "version-1-cli-input.csv", index=False, sep=";", decimal=",")
    for command in (
        "compare version-1-cli-input.csv --target risk --missing n.a. --model logistic --save version-1-cli.synoro",
        "predict version-1-cli.synoro version-1-cli-input.csv --output version-1-cli-output.csv",
    ):
        subprocess.run([sys.executable, "-m", "synoro", *command.split()], cwd=output_directory, check=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    carrier = sy.TableEncoder()
    carrier.zoo_ = {name: (model, record_outputs(model)) for name, model in fit_models().items()}
    sy.save(carrier, Path(sys.argv[1]) / "version-1-missing-values.synoro")
    write_cli_samples(Path(sys.argv[1]))
