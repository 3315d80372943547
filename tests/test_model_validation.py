"""A file with a valid checksum and inconsistent content is rejected on loading."""

import contextlib
import copy
import io
import random
import warnings
from pathlib import Path

import model_zoo
import numpy as np
import pytest
import synoro as sy
from model_file_parts import EditableFile, read_parts, write_parts
from sklearn.model_selection import KFold
from synoro.cli.showing import run_show

X, Y = model_zoo.tables()
MUTANTS_PER_MODEL = 12
REPLACEMENTS = [None, True, -1, 0, 1, 2, 2**31 - 1, 10**12, 0.5, float("nan"), "", "x", [], {"tuple": []}, {"dict": []}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.synoro"


def save_for_editing(model, path):
    sy.save(model, path)
    return EditableFile(path)


def assert_rejected(file, path, message):
    file.write(path)
    with pytest.raises(ValueError, match=f"Cannot load .*{message}"):
        sy.load(path)


def fit_tree():
    return sy.DecisionTreeClassifier(random_state=0).fit(X["raw"], Y["three"])


def test_an_unedited_file_loads(path):
    save_for_editing(fit_tree(), path).write(path)
    assert sy.load(path).predict(X["raw"]).tolist() == Y["three"].tolist()


def is_binary_tree(right_children):
    """The oracle: a traversal from the root reaches each node once, always moving forward."""
    visited = []
    pending = [0]
    while pending:
        node = pending.pop()
        visited.append(node)
        if right_children[node] != -1:
            if not node + 1 < right_children[node] < len(right_children):
                return False
            pending += [right_children[node], node + 1]
    return sorted(visited) == list(range(len(right_children)))


def test_every_changed_child_that_breaks_the_tree_is_rejected(path):
    file = save_for_editing(sy.DecisionTreeRegressor(max_depth=3).fit(X["numbers"], Y["quantity"]), path)
    right_children = file.arrays[file.get_array_index("tree.structure", "right_children")]
    for node, original in enumerate(right_children.tolist()):
        for child in set(range(-2, len(right_children) + 1)) - {original}:
            right_children[node] = child
            assert not is_binary_tree(right_children)
            assert_rejected(file, path, "right_children")
        right_children[node] = original


@pytest.mark.parametrize(
    ("model", "table", "tag", "field", "index"),
    [
        (sy.DecisionTreeClassifier(), "numbers", "tree.structure", "features", 3),
        (sy.DecisionTreeClassifier(), "numbers", "tree.structure", "features", -2),
        (sy.SVC(), "numbers", "svm.binary_models", "support_indices", model_zoo.ROWS),
        (sy.SVC(kernel="precomputed"), "kernel", "svm.binary_models", "support_indices", -1),
        (sy.LogisticRegression(), "numbers", "LogisticRegression", "modeled_classes", 3),
        (sy.NaiveBayes(), "numbers", "naive_bayes.gaussian", "features", 3),
    ],
)
def test_an_index_out_of_range_is_rejected(model, table, tag, field, index, path):
    file = save_for_editing(model.fit(X[table], Y["three"]), path)
    file.arrays[file.get_array_index(tag, field)][0] = index
    assert_rejected(file, path, "(out of range|indices range from)")


def test_a_neighbor_with_an_unknown_class_is_rejected(path):
    file = save_for_editing(sy.KNeighborsClassifier().fit(X["numbers"], Y["three"]), path)
    [targets] = file.get_content("KNeighborsClassifier")["state"]["targets"]
    file.arrays[targets["object"]][5] = 3
    assert_rejected(file, path, "n_classes=3")


def test_layer_sizes_that_do_not_match_the_weights_are_rejected(path):
    file = save_for_editing(sy.MLPClassifier(4).partial_fit(X["numbers"], Y["three"], classes=[0, 1, 2]), path)
    file.get_content("neural_network.architecture")["state"]["layer_sizes"][1] = 5
    assert_rejected(file, path, "n_parameters is 31, but another field has n_parameters=38")


@pytest.mark.parametrize("convert", [np.float32, np.atleast_2d, lambda array: array[1:]])
def test_an_array_of_another_dtype_rank_or_length_is_rejected(convert, path):
    file = save_for_editing(fit_tree(), path)
    index = file.get_array_index("tree.structure", "thresholds")
    file.arrays[index] = convert(file.arrays[index])
    assert_rejected(file, path, "field 'thresholds'")


@pytest.mark.parametrize(
    ("section", "name", "message"),
    [
        ("state", "predict", "unknown fields: 'predict'"),
        ("parameters", "predict", "unknown parameters: 'predict'"),
        ("user_attributes", "predict", "'predict' would shadow"),
        ("user_attributes", "tree_", "'tree_' would shadow"),
        ("user_attributes", "__class__", "'__class__' would shadow"),
        ("parameters", "n_jobs", "'n_jobs' parameter"),
    ],
)
def test_an_unknown_or_invalid_name_is_rejected(section, name, message, path):
    file = save_for_editing(fit_tree(), path)
    file.get_content("DecisionTreeClassifier").setdefault(section, {})[name] = 0
    assert_rejected(file, path, message)


@pytest.mark.parametrize(("section", "name"), [("state", "classes"), ("parameters", "max_depth")])
def test_a_missing_name_is_rejected(section, name, path):
    file = save_for_editing(fit_tree(), path)
    del file.get_content("DecisionTreeClassifier")[section][name]
    assert_rejected(file, path, f"missing .*'{name}'")


@pytest.mark.parametrize("n_features", [0, 4, 2**31, 10**12])
@pytest.mark.parametrize(
    "model", [sy.DecisionTreeClassifier(), sy.SVC(), sy.Logit(firth=True), sy.KNeighborsClassifier()]
)
def test_a_width_that_the_arrays_do_not_have_is_rejected(model, n_features, path):
    file = save_for_editing(model.fit(X["numbers"], Y["two"]), path)
    file.get_content("data.schema")["state"]["n_features"] = n_features
    assert_rejected(file, path, "n_(features|columns|encoded_features)")


@pytest.mark.parametrize(
    ("model", "tag", "field"),
    [
        (sy.DecisionTreeRegressor(), "tree.structure", "values"),
        (sy.LinearRegression(), "linear.least_squares_fit", "cholesky_factor"),
        (sy.TableEncoder(), "TableEncoder", "offsets"),
        (sy.SVR(), "svm.binary_models", "dual_coefficients"),
        (sy.MLPRegressor(2, solver="lbfgs", tol=100), "neural_network.network", "parameters"),
    ],
)
def test_nan_in_a_fitted_array_is_rejected(model, tag, field, path):
    file = save_for_editing(model.fit(X["numbers"], Y["quantity"]), path)
    file.arrays[file.get_array_index(tag, field)].flat[0] = np.nan
    assert_rejected(file, path, f"field '{field}' contains NaN")


@pytest.mark.parametrize("zone", ["", "Europe/Nowhere"])
def test_an_unknown_time_zone_is_rejected(zone, path):
    file = save_for_editing(sy.TableEncoder().fit(X["raw"]), path)
    file.get_content("data.schema")["state"]["time_zones"]["dict"][1] = zone
    assert_rejected(file, path, "unknown time zone")


def test_exponential_sharing_of_estimators_is_rejected(path):
    model = sy.VotingClassifier([("first", sy.NaiveBayes()), ("second", sy.NaiveBayes())]).fit(X["numbers"], Y["two"])
    file = save_for_editing(model, path)
    content = file.get_content("VotingClassifier")
    for _ in range(25):
        estimators = [{"object": len(file.entries) - 1}] * 2
        file.entries.append(["VotingClassifier", {**content, "state": {**content["state"], "estimators": estimators}}])
    file.index["model"] = {"object": len(file.entries) - 1}
    assert_rejected(file, path, "nested estimators")


@pytest.mark.parametrize(
    ("edited_tag", "name", "message"),
    [
        ("LogisticRegression", "predict", "'predict' would shadow"),
        ("tables.schema", "size", "unknown attribute 'size'"),
    ],
)
def test_an_invalid_attribute_in_version_1_is_rejected(edited_tag, name, message, path):
    index, array_bytes = read_parts(Path(__file__).parent / "samples" / "version-1-cli.synoro")
    content = next(content for tag, content in index["objects"] if tag == edited_tag)
    content["dict"] += [name, 0]
    write_parts(path, index, array_bytes, version=1)
    with pytest.raises(ValueError, match=message):
        sy.load(path)


def test_saving_an_inconsistent_model_keeps_the_existing_file(path):
    model = sy.SVC().fit(X["numbers"], Y["three"])
    sy.save(model, path)
    model.classes_ = model.classes_[:2]
    with pytest.raises(ValueError, match=r"Cannot save .*n_classes.*refit"):
        sy.save(model, path)
    assert len(sy.load(path).classes_) == 3


def test_a_splitter_with_an_unused_seed_loads(path):
    splitter = KFold(3)
    splitter.random_state = 0
    sy.save(sy.GridSearchCV(sy.SVC(), {"C": [1]}, cv=splitter), path)
    assert sy.load(path).cv.n_splits == 3


def list_locations(node):
    """Yield (container, key) for every value inside a JSON node."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, (dict, list)):
            yield from list_locations(value)


def mutate_index(file, rng):
    content = rng.choice([content for tag, content in file.entries if tag != "array" and type(content) is dict])
    # Mutations of the state are the likelier ones to pass validation.
    locations = list(list_locations(content if rng.random() < 0.2 else content.get("state", content)))
    container, key = rng.choice(locations)
    original = container[key]
    action = rng.random()
    if action < 0.15:
        del container[key]
    elif action < 0.7 and type(original) in (int, bool):
        container[key] = not original if type(original) is bool else original + rng.choice([-2, -1, 1])
    elif action < 0.8:
        container[key] = rng.choice([*REPLACEMENTS, {"object": rng.randrange(len(file.entries))}])
    else:
        other_container, other_key = rng.choice(locations)
        container[key] = copy.deepcopy(other_container[other_key])
    return f"{key!r}: {original!r:.60} in {content!r:.400}"


def mutate_array(file, rng):
    index = rng.choice(list(file.arrays))
    array = file.arrays[index]
    if array.size and array.dtype.kind in "biuf" and rng.random() < 0.7:
        extremes = [np.nan, np.inf, -np.inf, 1e308, 0.5] if array.dtype.kind == "f" else [2**31 - 1]
        value = np.array(rng.choice([-2, -1, 0, 1, 2, array.size, *extremes])).astype(array.dtype)
        array.flat[rng.randrange(array.size)] = value
        return f"an element of array {index} is {value}"
    array = np.atleast_1d(array)
    variants = [array[1:], array[:0], array[::-1], array[..., 1:], array[None], array.T, np.asfortranarray(array)]
    file.arrays[index] = rng.choice([*variants, np.concatenate([array, array]), np.zeros(array.shape, np.int8)])
    return f"array {index} has shape {file.arrays[index].shape}"


def use_mutant(path, table):
    """Return whether the file loads. A model that does must work, unless an extreme value is reported as an error."""
    try:
        model = sy.load(path)
    except ValueError:
        return False
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        with contextlib.suppress(ValueError, OverflowError):
            model_zoo.answers(model, table)
        with contextlib.suppress(ValueError, OverflowError):
            run_show(str(path), as_json=False)
    return True


def test_each_mutant_is_rejected_or_usable(path):
    outcomes = []
    for model, table in model_zoo.fitted_models():
        original = path.with_name("original")
        sy.save(model, original)
        rng = random.Random(type(model).__name__ + table)
        for _ in range(MUTANTS_PER_MODEL):
            file = EditableFile(original)
            mutation = mutate_array(file, rng) if file.arrays and rng.random() < 0.5 else mutate_index(file, rng)
            file.write(path)
            try:
                outcomes.append(use_mutant(path, table))
            except BaseException as error:
                error.add_note(f"{type(model).__name__}: {mutation}")
                raise
    assert 0.1 < np.mean(outcomes) < 0.6
