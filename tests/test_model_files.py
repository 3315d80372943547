import json
import pickle
from pathlib import Path

import model_zoo
import numpy as np
import pytest
import sklearn.svm
import synoro as sy
from model_file_parts import read_parts, write_parts
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from synoro.persistence import models
from synoro.persistence.schemas import SCHEMAS

TESTS = Path(__file__).parent
X, Y = model_zoo.tables()


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    path = tmp_path_factory.mktemp("zoo") / "zoo.synoro"
    sy.save(model_zoo.as_one_model(model_zoo.fitted_models()), path)
    return path


@pytest.fixture
def saved(tmp_path):
    sy.save(sy.SVC(gamma=1 / 3).fit(X["mixed"], Y["two"]), tmp_path / "model.synoro")
    return tmp_path / "model.synoro"


def test_every_method_gives_the_same_bits_in_a_new_process(zoo):
    compared = run(f"""
        import sys; sys.path.insert(0, {str(TESTS)!r})
        import model_zoo
        count = 0
        for model, table, before in synoro.load({str(zoo)!r}).zoo_:
            after = model_zoo.answers(model, table)
            assert before and list(before) == list(after), model
            for name in before:
                for old, new in zip(before[name], after[name], strict=True):
                    same = old.tolist() == new.tolist() if old.dtype == object else old.tobytes() == new.tobytes()
                    assert same and old.dtype == new.dtype, (model, name)
                    count += 1
        print(count)
    """)
    assert int(compared) > 90


def test_the_zoo_has_every_class_that_a_file_can_hold(zoo):
    expected = {tag for tag in SCHEMAS if not tag.startswith("sklearn.")}
    assert expected - {tag for tag, _ in read_parts(zoo)[0]["objects"]} == set()


@pytest.mark.parametrize("sample", sorted(TESTS.glob("samples/version-?.synoro")), ids=lambda path: path.stem)
def test_the_sample_of_each_version_gives_the_answers_that_it_gave(sample):
    for model, table, before in sy.load(sample).zoo_:
        after = model_zoo.answers(model, table)
        for name in before:
            for old, new in zip(before[name], after[name], strict=True):
                # Another processor may round differently, and a summary may be reworded.
                if old.dtype.kind == "f":
                    assert_allclose(new, old, rtol=1e-7, atol=1e-9, err_msg=f"{model!r} {name}")
                elif old.ndim:
                    assert_array_equal(new, old, err_msg=f"{model!r} {name}")


def test_loaded_models_can_be_cloned_and_pickled(zoo):
    for model, table, before in sy.load(zoo).zoo_:
        if hasattr(model, "get_params"):
            assert repr(clone(model).get_params().keys()) == repr(model.get_params().keys())
        assert list(model_zoo.answers(pickle.loads(pickle.dumps(model)), table)) == list(before)


def test_training_goes_on_after_loading(tmp_path):
    model = sy.MLPClassifier(5, random_state=0).partial_fit(X["numbers"], Y["three"], classes=[0, 1, 2])
    sy.save(model, tmp_path / "m")
    both = [each.partial_fit(X["numbers"], Y["three"]) for each in (model, sy.load(tmp_path / "m"))]
    assert_array_equal(*(each.predict_proba(X["numbers"]) for each in both))


def test_an_unfitted_model_keeps_its_parameters(tmp_path):
    model = sy.SVC(C=np.inf, class_weight={"καλός": 2, 3: 0.1})
    sy.save(model, tmp_path / "m")
    assert sy.load(tmp_path / "m").get_params() == model.get_params()


def test_a_search_still_scores(zoo):
    search = next(model for model, _, _ in sy.load(zoo).zoo_ if isinstance(model, sy.GridSearchCV))
    assert search.score(X["raw"], Y["two"]) == sklearn.metrics.f1_score(
        Y["two"], search.predict(X["raw"]), average="macro"
    )


class Mine(sy.SVC):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sy.SVC(kernel=np.dot), "'kernel' holds a function"),
        (sy.BaggingClassifier(sklearn.svm.SVC()), "'estimator' holds a sklearn.svm"),
        (Mine(), "holds a test_model_files.Mine"),
        ("model.synoro", "needs an estimator"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(model, message, saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=message):
        sy.save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@linux_only
def test_a_full_disk_leaves_the_old_file(saved):
    before = saved.read_bytes()
    output = run(f"""
        model, save = synoro.KNeighborsRegressor().fit(rng.normal(size=(5000, 9)), np.arange(5000)), synoro.save
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            save(model, {str(saved)!r})
        except OSError as error:
            print(error)
    """)
    assert "too large" in output
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@linux_only
def test_a_replaced_file_keeps_its_mode_and_its_link(saved):
    saved.chmod(0o600)
    (link := saved.with_name("link")).symlink_to(saved)
    sy.save(sy.SVR(), link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600
    assert isinstance(sy.load(saved), sy.SVR)
    with pytest.raises(ValueError, match="directory or a device"):
        sy.save(sy.SVR(), saved.parent)


def test_every_cut_and_every_changed_byte_is_refused(saved):
    content = saved.read_bytes()
    for place in [*range(64), *range(64, len(content), 7)]:
        for damaged in (
            content[:place],
            content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :],
        ):
            saved.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"Cannot load .*(empty|cut short|damaged|not a synoro|newer)"):
                sy.load(saved)


def test_a_newer_file_and_a_pickle_are_refused(saved):
    write_parts(saved, *read_parts(saved), version=models.VERSION + 1)
    with pytest.raises(ValueError, match="Upgrade synoro"):
        sy.load(saved)
    saved.write_bytes(pickle.dumps(sy.SVC()))
    with pytest.raises(ValueError, match="not a synoro model"):
        sy.load(saved)


@pytest.mark.parametrize(
    "objects",
    [
        [["os.system", "true"]],
        [["array", ["|O", [1], "C", True]]],
        [["array", ["<f8", [10**12], "C", True]]],
        [["array", ["<U0", [10**12], "C", True]]],
        [["range", [0, 10**12, 1]], ["set", {"object": 0}]],
        [["range", [0, 10**12, 1]], ["objects", [{"object": 0}, [1]]]],
        [["SVC", {"object": 0}]],
        [["zone", "../../etc/passwd"]],
        [["SVC", json.loads("[" * 200 + "]" * 200)]],
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_a_wrong_index_under_a_right_checksum_is_refused(objects, version, tmp_path):
    write_parts(tmp_path / "m", {"notes": {}, "objects": objects, "model": {"object": 0}}, bytes(8), version)
    with pytest.raises(ValueError, match="does not describe a model"):
        sy.load(tmp_path / "m")


def test_nesting_has_a_limit(tmp_path):
    write_parts(tmp_path / "m", b"[" * 10**6)
    with pytest.raises(ValueError, match="does not describe a model"):
        sy.load(tmp_path / "m")
    model = sy.SVC()
    for depth in range(60):
        model = make_pipeline(model)
        if depth == 15:
            sy.save(model, tmp_path / "m")
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        sy.save(model, tmp_path / "m")
