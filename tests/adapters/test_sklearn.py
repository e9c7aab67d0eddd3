import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy.stats import multivariate_normal
from sklearn.covariance import EmpiricalCovariance, LedoitWolf
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkage as sh
from shrinkage.sklearn import ShrinkageCovariance, ShrinkageLDA, ShrinkagePCA
from tests.naive import assert_close, draw, factor_root

ESTIMATORS = [ShrinkageCovariance, ShrinkageLDA, ShrinkagePCA]
Y = np.arange(60) % 3


@pytest.fixture
def X(rng):
    return draw(rng, factor_root(rng, 8), 60) + Y[:, None] * rng.normal(size=(3, 8))[Y]


@parametrize_with_checks(
    [kind() for kind in ESTIMATORS]
    + [ShrinkageCovariance(loss="F1", store_precision=False), ShrinkagePCA("auto", whiten=True)]
)
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("stored", [True, False])
def test_linear_matches_ledoit_wolf_even_after_a_refit(X, stored):
    ours = ShrinkageCovariance("linear", store_precision=stored).fit(5 * X[:20])
    ours.score(X), ours.precision_
    ours, theirs = ours.fit(X), LedoitWolf().fit(X)
    assert (ours.precision_ is not None) == stored
    assert_close(ours.get_precision(), theirs.precision_)
    assert_close(ours.mahalanobis(X), theirs.mahalanobis(X))
    assert_close(ours.score(X + 1), theirs.score(X + 1))
    assert_close(ours.error_norm(np.eye(8)), theirs.error_norm(np.eye(8)))


def test_what_is_written_to_the_attributes_is_used_until_the_next_fit(X):
    ours, theirs = ShrinkageCovariance().fit(X), EmpiricalCovariance().fit(X)
    before = ours.score(X)
    for each in (ours, theirs):
        each.precision_, each.location_ = np.diag(np.arange(1.0, 9)), np.ones(8)
        each.precision_[0, 0] = 7
    assert_close(ours.mahalanobis(X), theirs.mahalanobis(X))
    assert_close(pickle.loads(pickle.dumps(ours)).score(X), theirs.score(X))
    assert ours.fit(X).score(X) == before
    assert all(a.flags.writeable for a in (ours.precision_, ours.covariance_, ours.location_))


def test_a_singular_estimate_has_a_pseudo_inverse_and_can_be_shown(X):
    ours, theirs = ShrinkageCovariance("sample").fit(X[:5]), EmpiricalCovariance().fit(X[:5])
    assert_close(ours.precision_, theirs.precision_ * 4 / 5, 1e-8)
    assert_close(ours.mahalanobis(X), theirs.mahalanobis(X) * 4 / 5, 1e-8)
    assert ours.score(X) == -np.inf
    for estimator in (ours, *(kind() for kind in ESTIMATORS)):
        assert type(estimator).__name__ in estimator_html_repr(estimator)
        has = {name: hasattr(estimator, name) for name in dir(estimator)}
        assert has.get("precision_", False) == (estimator is ours)


def test_rows_with_gaps_are_scored_and_projected_on_what_they_have(X):
    X[2, 1] = X[2, 5] = X[7, 0] = np.nan
    fit, seen = ShrinkageCovariance(missing="impute").fit(X), ~np.isnan(X)
    mean, S = fit.location_, fit.covariance_
    scores = [
        multivariate_normal(mean[has], S[has][:, has]).logpdf(row[has])
        for row, has in zip(X, seen, strict=True)
    ]
    assert_close(fit.score(X), np.mean(scores))
    has, pca = seen[2], ShrinkagePCA(3, missing="impute")
    expected = S[:, has] @ np.linalg.solve(S[has][:, has], (X[2] - mean)[has])
    assert_close(pca.fit_transform(X)[2], pca.components_ @ expected)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_masks_are_missing_and_dates_are_no_features(X, kind):
    masked = np.ma.masked_greater(X, X.max() - 1e-9)
    fit = kind().fit(X, Y)
    for given in (masked, list(masked)):
        with pytest.raises(ValueError, match="NaN"):
            kind().fit(given, Y)
        with pytest.raises(ValueError, match="NaN"):
            fit.score(given, Y)
    whole = ~masked.mask.any(1)
    dropped, expected = kind(missing="drop").fit(masked, Y), kind().fit(X[whole], Y[whole])
    assert_close(dropped.score(X, Y), expected.score(X, Y))
    with pytest.raises(ValueError, match="'day'"):
        kind().fit(pl.DataFrame(X).with_columns(day=pl.int_range(60).cast(pl.Date)), Y)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_feature_names_are_kept_and_checked(X, kind, table):
    frame = table(dict(zip("abcdefgh", X.T, strict=True)))
    fit = kind().fit(frame, Y)
    assert list(fit.feature_names_in_) == list("abcdefgh")
    assert_close(fit.score(frame, Y), kind().fit(X, Y).score(X, Y))
    with pytest.raises(ValueError, match="same order"):
        fit.score(frame[list("hgfedcba")], Y)


def test_a_half_life_follows_the_dates_and_weights_go_by_position(X):
    frame, weights = pd.DataFrame(X, pd.date_range("2020", periods=60)), np.arange(1.0, 61)
    fit = ShrinkageCovariance(half_life=9).fit(frame[::-1], sample_weight=pd.Series(weights[::-1]))
    assert_close(fit.covariance_, sh.estimate(X, half_life=9, weights=weights).matrix)


def test_in_lda_qda_and_a_grid_search(spectra):
    X, y = spectra

    def held_out(model):
        return model.fit(X[:300], y[:300]).score(X[300:], y[300:])

    hosts = {LinearDiscriminantAnalysis: "lsqr"}
    if "covariance_estimator" in QuadraticDiscriminantAnalysis().get_params():
        hosts[QuadraticDiscriminantAnalysis] = "eigen"
    for host, solver in hosts.items():
        ours, theirs = (
            held_out(host(solver=solver, covariance_estimator=e))
            for e in (ShrinkageCovariance(), LedoitWolf())
        )
        assert ours > max(theirs, 0.88)
    assert held_out(ShrinkageLDA()) > 0.88
    search = GridSearchCV(ShrinkageCovariance(), {"method": ["sample", "linear", "loo"]})
    assert search.fit(X[:100]).best_params_ == {"method": "loo"}


def test_unshrunk_lda_projects_as_scikit_learn_s(X):
    ours, theirs = ShrinkageLDA("sample").fit(X, Y), LinearDiscriminantAnalysis().fit(X, Y)
    ratios = np.abs(ours.transform(X) / theirs.transform(X))
    assert_close(ratios, np.full((60, 2), ratios[0, 0]), 1e-8)
    assert ratios[0, 0] == pytest.approx(1, abs=0.03)  # Versions differ in the divisor.
    assert_close(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    first = ShrinkageLDA("sample", n_components=1).set_output(transform="pandas")
    assert_close(first.fit_transform(X, Y)["shrinkagelda0"], ours.transform(X)[:, 0])
    with pytest.raises(ValueError, match="at most 2"):
        ShrinkageLDA(n_components=3).fit(X, Y)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("count", [3, 0.9, None])
def test_unshrunk_pca_is_scikit_learn_s(X, count, whiten):
    ours = ShrinkagePCA(count, method="sample", whiten=whiten).fit(X)
    theirs = PCA(count, whiten=whiten).fit(X)
    for name in [name for name in vars(theirs) if name.endswith("_")]:
        assert_close(getattr(ours, name), getattr(theirs, name), 1e-8)
    scores = theirs.transform(X)
    assert_close(ours.transform(X), scores, 1e-8)
    assert_close(ours.inverse_transform(scores), theirs.inverse_transform(scores), 1e-8)
    assert_close(ours.score_samples(X), PCA(count).fit(X).score_samples(X), 1e-8)


def test_pca_s_variances_hold_on_new_rows(rng):
    X = draw(rng, factor_root(rng, 200), 3050)
    for pca, low, high in [(ShrinkagePCA(15), 0.75, 1.33), (PCA(15), 0, 0.5)]:
        realised = pca.fit(X[:50]).transform(X[50:]).var(0)
        assert low < np.median(realised / pca.explained_variance_) < high


@pytest.mark.parametrize("options", [{}, {"method": "linear"}, {"loss": "F1", "scale": True}])
def test_pca_counts_the_components_in_unequal_noise(rng, options):
    noise = rng.normal(size=(300, 100)) * np.exp(0.5 * rng.normal(size=100))
    X = noise + rng.normal(size=(300, 3)) @ rng.normal(size=(3, 100)) / 2
    assert ShrinkagePCA("auto", **options).fit(X).n_components_ in (3, 4)


def test_pca_does_not_count_a_row_that_it_drops(rng):
    X = rng.normal(size=(300, 30)) + rng.normal(size=(300, 2)) @ rng.normal(size=(2, 30))
    X[[5, 9]] = 300 * rng.normal(size=(2, 30))
    assert ShrinkagePCA("auto", outliers="drop").fit(X).n_components_ == 2


def test_pca_of_wide_data_needs_no_matrix(rng):
    X = rng.normal(size=(40, 5000)) + rng.normal(size=(40, 3)) @ rng.normal(size=(3, 5000))
    ShrinkagePCA(3).fit(X[:, :400])  # compiles
    tracemalloc.start()
    ShrinkagePCA(3).fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_routed_groups_reach_the_fit_only_on_request(X, kind):
    groups = np.arange(60) // 6

    def first_fold(estimator):
        options = {"cv": GroupKFold(2), "params": {"groups": groups}, "error_score": "raise"}
        return cross_validate(estimator, X, Y, **options)["test_score"][0]

    train, test = next(GroupKFold(2).split(X, Y, groups))
    plain, grouped = (
        kind().fit(X[train], Y[train], groups=given).score(X[test], Y[test])
        for given in (None, groups[train])
    )
    with sklearn.config_context(enable_metadata_routing=True):
        assert first_fold(kind()) == plain
        assert first_fold(kind().set_fit_request(groups=True)) == grouped


@pytest.mark.parametrize("y", [Y, Y > 0])
def test_lda_predicts_from_assigned_coefficients(X, y):
    ours, theirs = ShrinkageLDA().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert_close(ours.predict_proba(X), sh.fit_lda(X, y).predict_proba(X))
    theirs.intercept_[0] += 3
    ours.coef_, ours.intercept_ = theirs.coef_, theirs.intercept_
    for name in ("decision_function", "predict_proba", "predict"):
        assert_close(1.0 * getattr(ours, name)(X), 1.0 * getattr(theirs, name)(X))


def test_pooled_frames_are_aligned_by_label(X):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    fit = ShrinkageCovariance(pool=True).fit([frame[:25], frame.iloc[25:, ::-1]])
    assert_close(fit.covariance_, sh.estimate([X[:25], X[25:]], pool=True).matrix)
    with pytest.raises(ValueError, match="list of runs"):
        fit.fit(frame)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lda_takes_a_class_of_one_row(X):
    y = np.r_[3, Y[1:]]
    ours, theirs = ShrinkageLDA("sample").fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert_close(ours.means_, theirs.means_)
    assert (ours.predict(X) == theirs.predict(X)).mean() > 0.95


def test_tables_that_can_be_read_only_once(X):
    frame = pd.DataFrame(X, pd.date_range("2021-01-01", periods=len(X))).add_prefix("c")
    expected = ShrinkagePCA("auto").fit(frame)
    for given in (pa.Table.from_pandas(frame).to_reader(), dd.from_pandas(frame, 3)):
        model = ShrinkagePCA("auto").fit(given)
        assert model.n_samples_ == len(X)
        assert_close(model.transform(frame), expected.transform(frame))
    with pytest.raises(ValueError, match="feature names should match"):
        expected.transform(pa.Table.from_pandas(frame.iloc[:, ::-1]).to_reader())


def test_data_without_noise_keep_their_components(rng):
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50))
    assert ShrinkagePCA("auto").fit(X).n_components_ == 3
