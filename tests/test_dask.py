"""The loop on a real cluster of two worker processes, on loopback."""

import json
import os

import joblib
import numpy as np
import pandas as pd
import pytest
import synoro as sy
from click.testing import CliRunner
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from synoro.cli import main

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 6))
Y = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=2000) > 1
GRID = {"C": [0.1, 1, 10], "gamma": [0.03, 0.1, 0.3, 1]}

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def scores(table=X, **keywords):
    results = sy.GridSearchCV(sy.SVC(), GRID, refit=False, error_score="raise", **keywords).fit(table, Y).cv_results_
    return [results[f"split{split}_test_score"] for split in range(5)]


def test_the_command_line_gives_the_local_ranking_on_a_cluster(client, tmp_path):
    pd.DataFrame(X[:400]).add_prefix("x").assign(y=Y[:400]).to_csv(tmp_path / "t.csv", index=False)

    def ranking(*more):
        words = ["compare", str(tmp_path / "t.csv"), "--target=y", "--model=svm", "--model=tree", "--folds=3", "--json"]
        done = CliRunner().invoke(main, [*words, *more], catch_exceptions=False)
        return [(row["model"], row["accuracy"]) for row in json.loads(done.stdout)["ranking"]]

    def tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_run()
    assert ranking("--scheduler", client.scheduler.address) == ranking()
    assert tasks_run() > before


def test_a_search_gets_the_local_scores_and_sends_the_table_once_to_each_worker(client, tmp_path):
    home = os.getpid()

    def arrive(rows):
        if os.getpid() != home:
            with (tmp_path / str(os.getpid())).open("a") as log:
                log.write("x")
        return Noted(rows)

    class Noted(list):
        def __reduce__(self):
            return arrive, (list(self),)

    with joblib.parallel_config("dask"):
        remote = scores(Noted(X.tolist()))
    assert_array_equal(remote, scores())
    assert [log.read_text() for log in tmp_path.iterdir()] == ["x", "x"]


def test_a_nested_estimate_and_a_failure(client):
    search = sy.GridSearchCV(sy.KNeighborsClassifier(), {"n_neighbors": [1, 9]})
    with joblib.parallel_config("dask"):
        with pytest.raises(ValueError, match=r"(?s)'C' parameter.*on split"):
            sy.evaluate(sy.SVC(C=-1), X, Y)
        remote = sy.evaluate(search, X, Y, 4)
    assert_array_equal(remote.scores, sy.evaluate(search, X, Y, 4).scores)


def test_a_worker_is_lost_midway(client, tmp_path):
    def accuracy_or_death(model, rows, y):
        if model.gamma == 0.3 and model.C == 1:
            try:
                (tmp_path / "died").touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return model.score(rows, y)

    with joblib.parallel_config("dask"):
        remote = scores(scoring=accuracy_or_death)
    assert (tmp_path / "died").exists()
    assert_array_equal(remote, scores())
