"""Train and score an SVM beside scikit-learn's; then compare a field of models, and write report.html.

The digits are E. Alpaydin and C. Kaynak's, and the tumours W. Wolberg, W. N. Street and O. Mangasarian's. Both are from
the UCI repository, and ship with scikit-learn.
"""

import timeit

import sklearn.svm
import synoro
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0, stratify=y)
print(f"Handwritten digits: {len(X_train)} rows to train, {len(X_test)} to test, {X.shape[1]} columns, 10 classes\n")
print(f"{'':14}{'accuracy':>9}{'fit':>12}{'predict':>12}")
for name, model in ("synoro", synoro.SVC(C=10)), ("scikit-learn", sklearn.svm.SVC(C=10)):
    fit, predict = (
        min(timeit.repeat(call, number=1, repeat=5, globals=globals()))
        for call in ("model.fit(X_train, y_train)", "model.predict(X_test)")
    )
    print(f"{name:14}{model.score(X_test, y_test):9.4f}{fit * 1e3:9.2f} ms{predict * 1e3:9.2f} ms")

tumours = load_breast_cancer(as_frame=True)
print(f"\nBreast tumours: {len(tumours.data)} rows, where a missed cancer costs as much as five false alarms\n")
result = synoro.compare(tumours.data, tumours.target_names[tumours.target], costs={("malignant", "benign"): 5})
print(result)
synoro.write_report(result, "report.html", "Diagnosing breast tumours")
print("\nWrote report.html")
