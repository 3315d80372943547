"""A case study in the manner of audit and bankruptcy research: three classifiers, each alone and bagged.

    python examples/bankruptcy.py firms.csv --target class --miss-cost 10

The table needs a target of two classes, of which the rarer is the failure. A type I error passes a firm that fails, and
a type II error flags a sound one.
"""

import argparse

import pandas as pd
import synoro as sy


def study(table: pd.DataFrame, target: str, miss_cost: float, members: int) -> None:
    X, y = table.drop(columns=target), table[target]
    if y.nunique() != 2:
        raise SystemExit(f"The target {target!r} has {y.nunique()} values, and this study needs two.")
    sound, failed = y.value_counts().index[:2].tolist()
    alone = {
        "tree": sy.DecisionTreeClassifier(min_samples_leaf=10),
        "network": sy.MLPClassifier(32, learning_rate_init=0.005, max_iter=60),
        "k-NN": sy.KNeighborsClassifier(25),
    }
    bagged = {f"bagged {name}": sy.BaggingClassifier(model, members) for name, model in alone.items()}
    result = sy.compare(X, y, alone | bagged, costs={(failed, sound): miss_cost}, positive=failed, cv=10)

    figures = result.to_frame()[["cost", "low", "high"]].rename_axis(None)
    figures["type I"] = [1 - result[name]["recall"] for name in figures.index]
    figures["type II"] = [1 - result[name]["specificity"] for name in figures.index]
    figures["AUC"] = [result[name]["auc"] for name in figures.index]
    print(result.verdict, figures.round(3), sep="\n\n", end="\n\n")
    for name in alone:
        saving = result[name].compare(result[f"bagged {name}"], "cost")
        print(f"Bagging the {name} saves {saving.difference:.3f} a firm ({saving.low:.3f} to {saving.high:.3f}).")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="any file that synoro.read_table reads")
    parser.add_argument("--target", help="by default the last column")
    parser.add_argument("--miss-cost", type=float, default=10, help="the cost of a type I error, where type II costs 1")
    parser.add_argument("--members", type=int, default=25, help="the size of each bag")
    arguments = parser.parse_args()
    firms = sy.read_table(arguments.path)
    study(firms, arguments.target or firms.columns[-1], arguments.miss_cost, arguments.members)
