import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

from headpose.forest import AlternatingDecisionForest, AlternatingRegressionForest


@pytest.mark.parametrize("kind", [AlternatingDecisionForest, AlternatingRegressionForest])
def test_scikit_learns_estimator_checks_pass(kind):
    results = check_estimator(kind(n_estimators=5), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_alternating_regression_reaches_the_thesis_error_on_friedman():
    data = make_friedman1(40_768, noise=1, random_state=0)
    x, x_test, y, y_test = train_test_split(*data, train_size=0.6, random_state=0)

    def error(loss):
        forest = AlternatingRegressionForest(loss=loss, random_state=0, n_jobs=2).fit(x, y)
        return np.abs(forest.predict(x_test) - y_test).mean()

    assert error("squared") <= 0.88
    assert error(None) == pytest.approx(1.15, abs=0.04)


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("loss", [None, "hinge", "logit", "exponential", "savage", "tangent"])
def test_every_loss_reads_digits(loss, criterion):
    x, x_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    forest = AlternatingDecisionForest(30, loss=loss, criterion=criterion, random_state=0)
    assert forest.fit(x, y).score(x_test, y_test) > 0.95


def test_reweighting_helps_shallow_trees():
    x, x_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    plain, alternating = (
        AlternatingDecisionForest(loss=loss, max_depth=5, random_state=0).fit(x, y)
        for loss in (None, "tangent")
    )
    assert alternating.score(x_test, y_test) > plain.score(x_test, y_test)


def test_predictions_are_the_mean_of_the_leaves_reached():
    x, y = make_friedman1(20_001, random_state=0)
    y = np.column_stack([y, x[:, 0]])
    forest = AlternatingRegressionForest(4, n_jobs=2, random_state=0).fit(x[:500], y[:500])
    expected = (
        forest.forest_.means[forest.apply(x)].mean(axis=1) * forest.scale_ + forest.intercept_
    )
    np.testing.assert_allclose(forest.predict(x), expected, atol=1e-5)


def test_constant_columns_do_not_stop_a_tree():
    x = np.zeros((200, 100))
    x[:, 37] = np.arange(200)
    y = np.arange(200) // 50
    forest = AlternatingDecisionForest(1, max_depth=None, min_samples_split=2, random_state=0)
    assert forest.fit(x, y).score(x, y) == 1


def test_neighbouring_floats_are_told_apart():
    low = np.nextafter(np.float32(1), np.float32(2))
    x = np.repeat([[low], [np.nextafter(low, np.float32(2))]], 5, axis=0)
    y = np.repeat(["low", "high"], 5)
    assert AlternatingDecisionForest(1).fit(x, y).score(x, y) == 1


@pytest.mark.parametrize(("offset", "unit"), [(1e12, 1), (0, 1e-30), (0, 1e30)])
def test_the_origin_and_unit_of_y_do_not_matter(offset, unit):
    x, y = make_friedman1(500, random_state=0)
    forest = AlternatingRegressionForest(10, random_state=0).fit(x, offset + unit * y)
    assert forest.score(x, offset + unit * y) > 0.95


@pytest.mark.parametrize(
    "parameter",
    [{"n_estimators": 0}, {"max_features": 1.5}, {"max_features": "all"}, {"loss": "tangent"}],
)
def test_bad_parameters_are_refused_by_name(parameter):
    with pytest.raises(ValueError, match=next(iter(parameter))):
        AlternatingRegressionForest(**parameter).fit([[0], [1]], [0, 1])
