"""The splits that estimators make of their own training rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synoro._utils.groups import annotate_groups
from synoro._utils.inner_splits import compute_held_out_weights, make_inner_splits

ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(0, 2)), min_size=1, max_size=40)


@given(ROWS, st.sampled_from([None, 0.3]))
def test_splits_separate_groups_and_keep_every_class_in_training(rows, holdout_fraction):
    classes, groups, weights = np.array(rows).T
    splits = make_inner_splits(
        classes, is_classification=True, holdout_fraction=holdout_fraction, sample_weight=weights, groups=groups
    )
    tested_rows = [index for split in splits for index in split.test]
    assert len(tested_rows) == len(set(tested_rows))
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert weights[test].all()
        assert set(classes[train][weights[train] > 0]) == set(classes[weights > 0])


def test_folds_have_equal_class_counts():
    classes = np.repeat([0, 1], [80, 20])
    for groups in None, np.arange(100) // 2:
        splits = make_inner_splits(classes, is_classification=True, groups=groups)
        assert [np.bincount(classes[split.test]).tolist() for split in splits] == [[16, 4]] * 5


def test_regression_folds_take_one_target_from_each_run_of_ranks():
    targets = np.random.default_rng(0).permutation(50)
    for split in make_inner_splits(targets.astype(float), is_classification=False):
        assert_array_equal(np.sort(targets[split.test]) // 5, np.arange(10))


@pytest.mark.parametrize("groups", [np.zeros(20, int), np.arange(20) % 2], ids=["one group", "one group per class"])
def test_only_inferred_groups_are_dropped_when_they_allow_no_split(groups):
    classes = np.arange(20) % 2
    assert make_inner_splits(classes, is_classification=True, groups=groups) == []
    inferred_groups = annotate_groups(groups, 20, are_inferred=True)
    assert len(make_inner_splits(classes, is_classification=True, groups=inferred_groups)) == 5


def test_synthetic_row_is_never_tested_or_trained_on_beside_a_held_out_source():
    classes = np.r_[np.arange(20) % 2, 1]
    groups = annotate_groups(None, 21)
    groups[20] = 1, 3, 0.0, True
    for train, test in make_inner_splits(classes, is_classification=True, groups=groups):
        assert 20 not in test
        assert (20 in train) == (1 not in test and 3 not in test)
    weights = compute_held_out_weights(classes, np.ones(21), groups, np.ones(21, bool))
    assert_allclose(weights[[0, 1, 20]], [1, 1.1, 0])
