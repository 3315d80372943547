"""Times every estimator, and the validation, metric and file functions, beside scikit-learn or statsmodels.

    python benches/wide.py [WORD...] [--rows 100 10000 1000000]

Words pick the cases whose names hold them. The tables are generated, and nothing in synoro was tuned to them. A ratio
above 1 means that synoro is faster; the worst come last.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import synoro as sy
from scipy import sparse
from scipy.io import arff
from sklearn import (
    calibration,
    compose,
    datasets,
    ensemble,
    impute,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import is_regressor

LARGE = 1_000_000
FORMS = ("array", "frame", "sparse")


@cache
def table(rows, form="array", columns=12, classes=2):
    """Correlated, partly skewed columns, and a curved target: its class, or with no classes its value."""
    rng = np.random.default_rng(rows + columns)
    if form == "sparse":
        X = sparse.csr_matrix(sparse.random_array((rows, 40 * columns), density=0.03, rng=rng))
        signal = X @ rng.normal(size=X.shape[1])
    else:
        X = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, columns)) / 2 + rng.normal(size=(rows, columns)) / 2
        X[:, ::3] = np.abs(X[:, ::3]) ** 1.3
        signal = X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 1] * X[:, -1] / 3
    y = signal / signal.std() + rng.normal(size=rows) / 3
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    return pd.DataFrame(X).add_prefix("c") if form == "frame" else X, y


def members(library, linear):
    return [("tree", library.DecisionTreeClassifier(max_depth=6)), ("logit", linear.LogisticRegression())]


def same(module, name, most=10_000, forms=("array",), label="", shape=None, weighted=False, **parameters):
    threads = {"n_jobs": -1} if module in (ensemble, neighbors) and name != "AdaBoostClassifier" else {}
    pair = getattr(sy, name)(**parameters), getattr(module, name)(**parameters, **threads)
    return f"{name} {label}".strip(), *pair, most, forms, shape or {}, weighted


def other(name, ours, theirs, most=10_000, forms=("array",)):
    return name, ours, theirs, most, forms, {}, False


MANY, WIDE = {"classes": 12}, {"columns": 400}
ESTIMATORS = [
    same(svm, "SVC", forms=FORMS),
    *(same(svm, "SVC", label=kernel, kernel=kernel) for kernel in ("linear", "poly", "sigmoid")),
    same(svm, "SVC", label="weights", weighted=True, class_weight="balanced"),
    same(svm, "SVC", label="probabilities", probability=True),
    same(svm, "SVC", label="many classes", shape=MANY),
    same(svm, "SVC", label="wide", shape=WIDE),
    *(same(svm, name) for name in ("NuSVC", "SVR", "NuSVR", "OneClassSVM")),
    same(neighbors, "KNeighborsClassifier", forms=FORMS),
    same(neighbors, "KNeighborsClassifier", label="manhattan", p=1, weights="distance", shape=MANY),
    same(neighbors, "KNeighborsClassifier", label="wide", shape=WIDE),
    same(neighbors, "KNeighborsRegressor", LARGE, shape={"columns": 4}),
    same(neighbors, "NearestNeighbors", metric="cosine"),
    same(linear_model, "LinearRegression", LARGE, FORMS),
    same(linear_model, "LinearRegression", label="wide", shape=WIDE, weighted=True),
    same(linear_model, "LogisticRegression", LARGE, FORMS),
    same(linear_model, "LogisticRegression", label="many classes", shape=MANY),
    same(linear_model, "LogisticRegression", label="wide", shape=WIDE),
    same(linear_model, "LogisticRegression", label="L1", forms=FORMS[::2], l1_ratio=1, solver="liblinear"),
    other(
        "PolynomialRegression",
        sy.PolynomialRegression(),
        pipeline.make_pipeline(preprocessing.PolynomialFeatures(), linear_model.LinearRegression()),
    ),
    same(tree, "DecisionTreeClassifier", forms=FORMS),
    same(tree, "DecisionTreeClassifier", LARGE, label="shallow", max_depth=5),
    same(tree, "DecisionTreeClassifier", label="entropy", criterion="entropy", shape=MANY, weighted=True),
    same(tree, "DecisionTreeRegressor"),
    other("NaiveBayes", sy.NaiveBayes(), naive_bayes.GaussianNB(), LARGE, FORMS[:2]),
    other("NaiveBayes counts", sy.NaiveBayes(), naive_bayes.MultinomialNB(), LARGE, FORMS[2:]),
    same(neural_network, "MLPClassifier", forms=FORMS, max_iter=15),
    same(neural_network, "MLPRegressor", solver="lbfgs", max_iter=15),
    same(ensemble, "RandomForestClassifier", forms=FORMS, n_estimators=30),
    same(ensemble, "RandomForestClassifier", label="many classes", shape=MANY, n_estimators=30),
    same(ensemble, "RandomForestRegressor", n_estimators=20),
    *(same(ensemble, name) for name in ("BaggingClassifier", "BaggingRegressor", "AdaBoostClassifier")),
    *(
        other(name, getattr(sy, name)(members(sy, sy)), getattr(ensemble, name)(members(tree, linear_model)))
        for name in ("VotingClassifier", "StackingClassifier")
    ),
    other(
        "CostSensitiveClassifier",
        sy.CostSensitiveClassifier(sy.SVC(), {(1, 0): 3}),
        calibration.CalibratedClassifierCV(svm.SVC(), ensemble=False, n_jobs=-1),
    ),
    # These have no counterpart.
    *(
        other(type(model).__name__, model, None)
        for model in (
            sy.ResampledClassifier(sy.NaiveBayes()),
            sy.EvolutionarySearchCV(n_iter=8),
            sy.EvolvedNetworkClassifier(generations=30),
            sy.SequentialClassifier(),
            sy.ClusterClassifier(),
            sy.NeuroFuzzyClassifier(),
            sy.SelectedEnsemble(),
        )
    ),
]


def estimator_cases(rows):
    for name, ours, theirs, most, forms, shape, weighted in ESTIMATORS:
        for form in forms if rows <= most else ():
            yield f"{name}, {form}", partial(estimator_calls, (ours, theirs), rows, form, shape, weighted)


def estimator_calls(pair, rows, form, shape, weighted):
    X, y = table(rows, form, **shape | ({"classes": 0} if is_regressor(pair[0]) else {}))
    weights = {"sample_weight": 1 + np.arange(rows) % 3} if weighted else {}
    method = "predict_proba" if getattr(pair[0], "probability", False) else "predict"
    method = method if hasattr(pair[0], "predict") else "kneighbors"
    yield "fit", *(model is not None and partial(model.fit, X, y, **weights) for model in pair)
    for action, part in {"predict": X[: max(100, rows // 4)], "one row": X[:1]}.items():
        yield action, *(model is not None and partial(getattr(model, method), part) for model in pair)


def function_calls(rows):
    (X, y), (_, values) = table(rows), table(rows, classes=0)
    chances = 1 / (1 + np.exp(-values - X[:, 3]))
    guessed = (chances > 0.5) * 1
    yield "confusion", lambda: sy.ConfusionMatrix(y, guessed).mcc, lambda: metrics.matthews_corrcoef(y, guessed)
    yield "roc", lambda: sy.roc(y, chances).tpr, lambda: metrics.roc_curve(y, chances)
    yield (
        "precision_recall",
        lambda: sy.precision_recall(y, chances),
        lambda: metrics.precision_recall_curve(y, chances),
    )
    yield "log_loss", lambda: sy.log_loss(y, chances), lambda: metrics.log_loss(y, chances)
    yield "brier_score", lambda: sy.brier_score(y, chances), lambda: metrics.brier_score_loss(y, chances)
    yield (
        "calibration_curve",
        lambda: sy.calibration_curve(y, chances),
        lambda: calibration.calibration_curve(y, chances),
    )
    yield "RegressionErrors", lambda: sy.RegressionErrors(values, chances).r2, lambda: metrics.r2_score(values, chances)
    for ours, theirs, target in (sy.LinearRegression, sm.OLS, values), (sy.Logit, sm.Logit, y):
        yield (
            f"{ours.__name__} summary",
            lambda ours=ours, target=target: ours().fit(X, target).summary().p_values,
            lambda theirs=theirs, target=target: theirs(target, sm.add_constant(X)).fit(disp=False).pvalues,
        )
    frame = mixed_frame(rows)
    numbers = pipeline.make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    encoder = compose.make_column_transformer((preprocessing.OneHotEncoder(), ["level"]), remainder=numbers)
    yield "TableEncoder", lambda: sy.TableEncoder().fit_transform(frame), lambda: encoder.fit_transform(frame)
    yield "KDTree", *(lambda kind=kind: kind(X[:, :3]).query(X[::10, :3], 3) for kind in (sy.KDTree, neighbors.KDTree))
    if rows < LARGE:
        yield "kernel_matrix", lambda: sy.kernel_matrix(X[:2000], X), lambda: metrics.pairwise.rbf_kernel(X[:2000], X)


def mixed_frame(rows):
    frame = table(rows, "frame")[0].round(4)
    return frame.assign(c1=frame["c1"].mask(frame["c2"] > 1), level=np.array(list("abcde"))[np.arange(rows) % 5])


def validation_calls(rows):
    X, y = table(rows)
    ours, theirs = sy.DecisionTreeClassifier(max_depth=8), tree.DecisionTreeClassifier(max_depth=8)
    jobs, depths = {"n_jobs": -1 if rows > 100 else 1}, [2, 4, 6, 8]
    yield (
        "evaluate",
        lambda: sy.evaluate(ours, X, y),
        lambda: model_selection.cross_val_predict(theirs, X, y, cv=10, **jobs),
    )
    calls = {
        "GridSearchCV": lambda module, model, **more: module.GridSearchCV(model, {"max_depth": depths}, **more).fit(
            X, y
        ),
        "learning_curve": lambda module, model, **more: module.learning_curve(model, X, y, **more),
        "validation_curve": lambda module, model, **more: module.validation_curve(
            model, X, y, param_name="max_depth", param_range=depths, **more
        ),
    }
    for name, call in calls.items():
        yield name, partial(call, sy, ours), partial(call, model_selection, theirs, **jobs)
    yield "compare", lambda: sy.compare(X, y), None


def file_calls(rows, folder):
    frame, (X, y) = mixed_frame(rows), table(rows)
    frame.to_csv(csv := folder / "t.csv", index=False)
    frame.to_parquet(parquet := folder / "t.parquet")
    yield "read CSV", lambda: sy.read_table(csv), lambda: pd.read_csv(csv)
    yield "read Parquet", lambda: sy.read_table(parquet), lambda: pd.read_parquet(parquet)
    if rows == LARGE:
        return
    frame.to_excel(book := folder / "t.xlsx", index=False)
    yield "read Excel", lambda: sy.read_table(book), lambda: pd.read_excel(book)
    head = "".join(f"@attribute {name} {'{a,b,c,d,e}' if name == 'level' else 'numeric'}\n" for name in frame)
    (weka := folder / "t.arff").write_text(
        f"@relation t\n{head}@data\n{frame.to_csv(None, na_rep='?', header=False, index=False)}"
    )
    yield "read ARFF", lambda: sy.read_table(weka), lambda: pd.DataFrame(arff.loadarff(weka)[0])
    datasets.dump_svmlight_file(X, y, str(libsvm := folder / "t.svm"))
    yield "read LIBSVM", lambda: sy.read_table(libsvm), lambda: datasets.load_svmlight_file(libsvm)
    ours, theirs = (module.RandomForestClassifier(30).fit(frame.iloc[:, :-1], y) for module in (sy, ensemble))
    saved, pickled = folder / "m.synoro", folder / "m.pickle"
    yield "save", lambda: sy.save(ours, saved), lambda: pickled.write_bytes(pickle.dumps(theirs))
    yield "load", lambda: sy.load(saved), lambda: pickle.loads(pickled.read_bytes())
    script = (
        f"import pandas, pickle; t = pandas.read_csv({str(csv)!r}); m = pickle.load(open({str(pickled)!r}, 'rb'));"
        "X = t.iloc[:, :-1]; print(t.assign(y=m.predict(X), p=m.predict_proba(X)[:, 1]).to_csv())"
    )
    commands = ["-m", "synoro", "predict", saved, csv], ["-c", script]
    yield (
        "command line",
        *(partial(subprocess.run, [sys.executable, *words], capture_output=True, check=True) for words in commands),
    )


def seconds(call):
    """The best of up to 30 runs: as many as start within 0.3 s, but two unless the first takes over 5 s."""
    times = []
    while call and len(times) < 30 and sum(times) < (5 if len(times) == 1 else 0.3):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times, default=np.nan)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 10_000, LARGE])
    arguments, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for rows in arguments.rows:
            groups = {"functions": partial(function_calls, rows), "files": partial(file_calls, rows, Path(folder))}
            groups |= {"validation": partial(validation_calls, rows)} if rows < LARGE else {}
            for name, calls in (dict(estimator_cases(rows)) | groups).items():
                for action, *pair in calls() if any(word in name for word in arguments.words or [""]) else ():
                    found.append((f"{name}, {action}", rows, *(1e3 * seconds(call) for call in pair)))
                    print(*found[-1][:2], file=sys.stderr)
    frame = pd.DataFrame(found, columns=["case", "rows", "synoro ms", "other ms"])
    frame["ratio"] = frame["other ms"] / frame["synoro ms"]
    print(
        frame.sort_values("ratio", ascending=False, na_position="first").to_string(
            index=False, float_format="{:.3f}".format
        )
    )
    long = frame[frame["other ms"] > 100]
    print(
        f"\nSlower in {(frame['ratio'] < 1).sum()} of {frame['ratio'].count()} cases; "
        f"median ratio {frame['ratio'].median():.1f}."
    )
    print(f"Under twice as fast in {(long['ratio'] < 2).sum()} of the {len(long)} that take the other over 0.1 s.")


if __name__ == "__main__":
    main()
