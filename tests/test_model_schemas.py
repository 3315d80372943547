"""The schemas declare every parameter and attribute, and files of version 1 migrate to them."""

import io
import warnings
from functools import cached_property
from inspect import signature
from pathlib import Path

import missing_value_zoo
import model_zoo
import numpy as np
import pandas as pd
import pytest
import sklearn
import synoro as sy
from click.testing import CliRunner
from model_file_parts import read_parts, write_parts
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from synoro.cli import main
from synoro.persistence.schemas import SCHEMAS, SCHEMAS_BY_CLASS

SAMPLES = Path(__file__).parent / "samples"
X, Y = model_zoo.tables()


@pytest.fixture
def reload(tmp_path):
    def save_and_load(model):
        sy.save(model, tmp_path / "model.synoro")
        return sy.load(tmp_path / "model.synoro")

    return save_and_load


def get_persistent_attributes(instance):
    schema = SCHEMAS_BY_CLASS.get(type(instance))
    attributes = schema.read_attributes(instance) if schema else vars(instance)
    return {
        name: value
        for name, value in attributes.items()
        if not isinstance(getattr(type(instance), name, None), cached_property)
        and name not in (schema.caches if schema else ())
    }


def assert_same_state(actual, expected, path):
    assert type(actual) is type(expected), path
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key in expected:
            assert_same_state(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, (list, tuple)):
        for index, items in enumerate(zip(actual, expected, strict=True)):
            assert_same_state(*items, f"{path}[{index}]")
    elif sparse.issparse(expected):
        assert_same_state(actual.toarray(), expected.toarray(), path)
    elif isinstance(expected, np.ndarray) and expected.dtype == object:
        assert_same_state(actual.tolist(), expected.tolist(), path)
    elif isinstance(expected, (np.ndarray, np.generic, float)):
        assert_array_equal(actual, expected, err_msg=path, strict=True)
    elif type(expected) in SCHEMAS_BY_CLASS or type(expected).__module__.startswith("synoro"):
        assert_same_state(get_persistent_attributes(actual), get_persistent_attributes(expected), path)
    elif isinstance(expected, (str, int, range)):
        assert actual == expected, path


def list_user_attributes(path):
    """Return the (tag, name) of each saved attribute that no schema declares."""
    contents = [(tag, content) for tag, content in read_parts(path)[0]["objects"] if tag in SCHEMAS]
    return {(tag, name) for tag, content in contents for name in content.get("user_attributes", ())}


def test_every_public_estimator_has_a_schema():
    classes = [getattr(sy, name) for name in sy.__all__ if name[0].isupper()]
    estimators = {cls for cls in classes if {"fit", "query", "split"} & set(dir(cls))}
    assert estimators - set(SCHEMAS_BY_CLASS) == set()


def test_schemas_declare_every_constructor_parameter():
    for schema in SCHEMAS.values():
        if hasattr(schema.cls, "get_params"):
            expected = set(signature(schema.cls).parameters) - {*schema.fields, *schema.caches}
            assert set(schema.parameters) - expected <= set(schema.parameter_defaults) | set(schema.fields), schema.tag
            assert expected <= set(schema.parameters), schema.tag


def test_every_fitted_attribute_is_declared(tmp_path):
    models = model_zoo.fitted_models()
    for model, table in models:
        model_zoo.answers(model, table)
    carrier = sy.TableEncoder()
    carrier.models = [model for model, _ in models]
    sy.save(carrier, tmp_path / "zoo")
    assert list_user_attributes(tmp_path / "zoo") == {("TableEncoder", "models")}


def test_loading_restores_every_stored_and_derived_attribute(reload):
    for model, _ in model_zoo.fitted_models():
        assert_same_state(reload(model), model, type(model).__name__)


def test_unfitted_estimators_keep_their_parameters(reload):
    for model, _ in model_zoo.fitted_models():
        if hasattr(model, "get_params"):
            unfitted = clone(model)
            assert_same_state(reload(unfitted), unfitted, type(model).__name__)


@pytest.mark.parametrize("scaler_class", [MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler])
def test_scalers_keep_their_state_and_output_configuration(scaler_class, reload):
    pipeline = make_pipeline(sy.TableEncoder(impute="mean"), scaler_class(), verbose=True).set_output(
        transform="pandas"
    )
    expected = reload(pipeline).fit(X["raw"]).transform(X["raw"])
    assert isinstance(expected, pd.DataFrame)
    loaded = reload(pipeline.fit(X["raw"]))
    assert loaded.verbose
    pd.testing.assert_frame_equal(loaded.transform(X["raw"]), expected)


def test_metadata_requests_are_kept(reload):
    weights = np.where(Y["two"] == "good", 9.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(sy.NaiveBayes().set_fit_request(sample_weight="exposure"))
        loaded = reload(reload(pipeline).fit(X["numbers"], Y["two"], exposure=weights))
        loaded.fit(X["numbers"], Y["two"], exposure=2 * weights)
    assert loaded[0].class_count_.sum() == 2 * weights.sum()


def test_a_search_over_estimators_keeps_its_candidates_without_a_refit(reload):
    pipeline = make_pipeline(sy.SVC())
    grid = {"svc": [sy.SVC(C=3), sy.NaiveBayes()]}
    search = sy.GridSearchCV(pipeline, grid, scoring=["accuracy", "f1_macro"], refit=False, cv=2)
    search.fit(X["numbers"], Y["two"])
    assert_same_state(reload(search), search, "search")


@pytest.mark.parametrize("model", [sy.RandomForestClassifier(4), sy.AdaBoostClassifier(n_estimators=4)])
def test_a_shortened_ensemble_keeps_its_predictions(model, reload):
    model.fit(X["numbers"], Y["three"])
    model.estimators_ = tuple(model.estimators_[:2])
    assert_array_equal(reload(model).predict_proba(X["numbers"]), model.predict_proba(X["numbers"]))


def test_an_attribute_that_the_user_sets_is_kept(reload):
    model = sy.SVC().fit(X["numbers"], Y["two"])
    model.trained_by = {"team": "risk", "threshold": np.float64(0.3)}
    assert reload(model).trained_by == model.trained_by


@pytest.mark.parametrize("name", ["version-1.synoro", "version-1-missing-values.synoro", "version-1-cli.synoro"])
def test_migration_leaves_no_undeclared_attribute(name, tmp_path):
    sy.save(sy.load(SAMPLES / name), tmp_path / "migrated")
    assert list_user_attributes(tmp_path / "migrated") <= {("TableEncoder", "zoo_")}


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_version_1_models_keep_their_outputs_for_missing_and_unseen_values(is_saved_again, reload):
    carrier = sy.load(SAMPLES / "version-1-missing-values.synoro")
    queries = missing_value_zoo.make_query_tables()
    for name, (model, recorded) in (reload(carrier) if is_saved_again else carrier).zoo_.items():
        for query_name, expected_outputs in recorded.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                outputs = missing_value_zoo.compute_outputs(model, queries[query_name])
            for method, expected in expected_outputs.items():
                message = f"{name}: {method} on {query_name}"
                if expected.dtype.kind == "f":
                    assert_allclose(outputs[method], expected, rtol=1e-7, atol=1e-9, err_msg=message)
                else:
                    assert_array_equal(outputs[method], expected, err_msg=message)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_global_output_setting_does_not_change_version_1_classifiers():
    for model, table_name, _ in sy.load(SAMPLES / "version-1.synoro").zoo_:
        if hasattr(model, "predict_proba") and not isinstance(model, Pipeline):
            expected = model.predict_proba(X[table_name])
            with sklearn.config_context(transform_output="pandas"):
                assert_array_equal(model.predict_proba(X[table_name]), expected, err_msg=repr(model))


def test_a_version_1_forest_predicts_from_the_trees_that_an_edit_did_not_remove(tmp_path):
    index, array_bytes = read_parts(SAMPLES / "version-1.synoro")
    position = next(position for position, (tag, _) in enumerate(index["objects"]) if tag == "RandomForestClassifier")
    index["model"] = {"object": position}
    write_parts(tmp_path / "original", index, array_bytes, version=1)
    attributes = index["objects"][position][1]["dict"]
    del attributes[attributes.index("estimators_") + 1][0]
    write_parts(tmp_path / "edited", index, array_bytes, version=1)
    expected = sy.load(tmp_path / "original").predict_proba(X["raw"])
    assert_array_equal(sy.load(tmp_path / "edited").predict_proba(X["raw"]), expected)


def test_a_version_1_model_from_the_cli_reads_and_predicts_as_it_did():
    arguments = ["predict", str(SAMPLES / "version-1-cli.synoro"), str(SAMPLES / "version-1-cli-input.csv")]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    expected = pd.read_csv(SAMPLES / "version-1-cli-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), expected, rtol=1e-5)
