"""Each hybrid beside its plain classifier, and the optimisers beside random search: the figures of docs/hybrids.md.

    python benches/hybrids.py TABLE...

Each table's last column is its class. At most 3,000 of its rows are used.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.svm
import synoro as sy
from scipy.stats import loguniform
from sklearn.model_selection import ParameterSampler, RandomizedSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from synoro.hybrid.selected import default_pool


def scaled(model):
    return make_pipeline(sy.TableEncoder(), model)


def pairs(rows):
    """Each hybrid, its plain counterpart, and that one's name."""
    logistic, network = (
        (scaled(sy.LogisticRegression()), "logistic"),
        (scaled(sy.MLPClassifier(random_state=0)), "network"),
    )
    one, five = ((scaled(sy.KNeighborsClassifier(k)), f"{k}-NN") for k in (1, 5))
    pool = [(f"m{at}", model) for at, model in enumerate(default_pool(rows).values())]
    whole = sy.VotingClassifier(pool, voting="soft")
    whole.set_params(**{name: 0 for name in whole.get_params() if name.endswith("random_state")})
    return {
        "Evolutionary search": (sy.EvolutionarySearchCV(), scaled(sy.SVC()), "SVM"),
        "Evolved columns": (sy.EvolutionarySearchCV(five[0], {}, select_features=True, n_iter=150), *five),
        "Evolved network, genetic": (sy.EvolvedNetworkClassifier(), *network),
        "Evolved network, swarm": (sy.EvolvedNetworkClassifier(optimizer="swarm"), *network),
        "Sequential, outputs": (sy.SequentialClassifier(), sy.RandomForestClassifier(random_state=0), "forest"),
        "Sequential, columns": (sy.SequentialClassifier(mode="columns"), *five),
        **{f"Sequential, {mode}": (sy.SequentialClassifier(mode=mode), *one) for mode in ("edit", "condense")},
        **{
            f"Cluster, {mode}": (sy.ClusterClassifier(mode=mode), *logistic)
            for mode in ("outliers", "classes", "experts")
        },
        "Neuro-fuzzy": (sy.NeuroFuzzyClassifier(), *network),
        "Selected ensemble": (sy.SelectedEnsemble(), whole, "whole pool"),
    }


def against_plain(X, y):
    cells = {}
    for name, (hybrid, plain, rival) in pairs(len(y)).items():
        ours, theirs = (sy.evaluate(model, X, y, cv=5) for model in (hybrid, plain))
        test = ours.compare(theirs)
        cells[name, rival] = (
            f"{100 * ours['accuracy']:.1f} ({100 * test.difference:+z.1f}{'*' * (test.p_value < 0.05)})"
        )
    return cells


def against_random(X, y):
    """Mean accuracies over five seeds: the best that each search saw, and that of its choice on other rows."""
    X, scores = sy.TableEncoder().fit_transform(X), []
    ends = {"C": (0.1, 1000.0), "gamma": (0.01 / X.var(axis=0).sum(), 30 / X.var(axis=0).sum())}
    space = {name: sy.Range(*pair, log=True) for name, pair in ends.items()}
    for seed in range(5):
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        drawn = ParameterSampler({name: loguniform(*pair) for name, pair in ends.items()}, 60, random_state=seed)
        searches = {
            name: sy.EvolutionarySearchCV(sy.SVC(), space, optimizer=name, cv=folds, random_state=seed)
            for name in ("genetic", "swarm")
        }
        searches["random"] = sy.GridSearchCV(sy.SVC(), [{key: [each[key]] for key in each} for each in drawn], cv=folds)
        for name, search in searches.items():
            scores.append((name, 100 * search.fit(train, y_train).best_score_, 100 * search.score(test, y_test)))
    return pd.DataFrame(scores, columns=["search", "validated", "new rows"]).groupby("search").mean().stack()


def seconds_to_tune(X, y):
    X = sy.TableEncoder().fit_transform(X)
    space = {"C": loguniform(0.1, 1000), "gamma": loguniform(0.01 / X.shape[1], 30 / X.shape[1])}
    searches = {name: sy.EvolutionarySearchCV(sy.SVC(), space, optimizer=name) for name in ("genetic", "swarm")}
    searches["scikit-learn"] = RandomizedSearchCV(sklearn.svm.SVC(), space, n_iter=60, n_jobs=-1, random_state=0)
    for name, search in searches.items():
        started = time.perf_counter()
        search.fit(X, y)
        yield name, round(time.perf_counter() - started, 2)


def read(path, most=3000):
    table = sy.read_table(path)
    table = table.sample(min(most, len(table)), random_state=0)
    return table.iloc[:, :-1], table.iloc[:, -1].astype(str).to_numpy()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {Path(path).stem: read(path) for path in sys.argv[1:]}
    print(pd.DataFrame({name: against_plain(*table) for name, table in tables.items()}).to_string(), flush=True)
    searched = pd.DataFrame({name: against_random(*table) for name, table in tables.items()})
    print(searched.assign(mean=np.mean(searched, axis=1)).round(2).to_string(), flush=True)
    print(f"Seconds to tune on all of {sys.argv[1]}:", dict(seconds_to_tune(*read(sys.argv[1], sys.maxsize))))
