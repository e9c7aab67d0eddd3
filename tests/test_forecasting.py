import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from shrinkage import ShrinkageWarning, estimate, forecast, forecasting, load
from shrinkage._forecast.volatility import RULES, follow_volatility
from shrinkage._kernels.volatility import follow_variance
from shrinkage.forecasting import least_risk_forecast

expects_jumps = pytest.mark.filterwarnings("ignore:extreme returns")


def market(rng, rows=600, p=12, correlation=0.4):
    """Returns with a volatility of 1%, and one correlation, which may change by row."""
    common = rng.standard_normal((rows, 1))
    own = rng.standard_normal((rows, p))
    return 0.01 * (np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own)


def stocks(rng, rows=700, p=20):
    """Returns with heavy tails and a market factor, whose volatilities move."""
    moods = 0.05 * rng.standard_normal((rows, p + 1))
    for row in range(1, rows):
        moods[row] += 0.98 * moods[row - 1]
    shocks = rng.standard_t(6, moods.shape) * np.exp(moods + moods[:, :1])
    return 0.007 * (shocks[:, :1] + 1.3 * shocks[:, 1:])


def risk(returns, weights):
    return np.sqrt(weights @ forecast(returns).dot(weights))


def dated(returns):
    days = pd.bdate_range("2020-01-01", periods=len(returns))
    return pd.DataFrame(returns, days).add_prefix("stock")


def ratios(matrix, reference):
    """The least and the greatest ratio of the variances, over all portfolios."""
    root = np.linalg.cholesky(reference)
    return np.linalg.eigvalsh(np.linalg.solve(root, np.linalg.solve(root, matrix).T))[..., [0, -1]]


def assert_same(first, second):
    for a, b in zip(
        *(np.reshape(m, (-1, *np.shape(m)[-2:])) for m in (first, second)), strict=True
    ):
        np.testing.assert_allclose(ratios(a, b), 1, rtol=1e-6)


def ragged(rng):
    returns = market(rng)
    returns[rng.random(returns.shape) < 0.03] = np.nan
    returns[:200, 0] = returns[:555, 1] = returns[400:, 2] = np.nan
    return returns


@pytest.mark.filterwarnings("ignore:the columns")
@pytest.mark.parametrize("make", [market, ragged])
def test_later_rows_change_no_earlier_forecast(rng, make):
    returns = make(rng)
    days = np.array([8, 9, 30, 202, 206, 520, 521, 558, 600])
    whole = forecast(returns, at=days).matrix
    for count, day in enumerate(days, 1):
        changed = returns.copy()
        changed[day:] = 50 * rng.permuted(returns[day:], axis=1)
        assert_same(forecast(changed, at=days).matrix[:count], whole[:count])
        assert_same(forecast(returns[:day]).matrix, whole[count - 1])


def test_the_last_row_before_a_forecast_counts(rng):
    returns = market(rng)
    returns[300] = 0.04
    before, after = forecast(returns, at=[300, 301]).variances
    assert (after > 1.5 * before).all()


def test_steady_returns_give_their_covariance(rng):
    spreads = np.geomspace(0.01, 100, 12)
    found = forecast(market(rng, 5000) * spreads, at=range(500, 5000, 40)).matrix.mean(0)
    truth = 1e-4 * (0.4 + 0.6 * np.eye(12)) * np.outer(spreads, spreads)
    np.testing.assert_allclose(ratios(found, truth), 1, atol=0.15)


@pytest.mark.filterwarnings("ignore:the columns")
def test_units_do_not_matter(rng):
    returns = ragged(rng)
    units = np.geomspace(1e-6, 1e6, 12)
    assert_same(forecast(returns * units).matrix / np.outer(units, units), forecast(returns).matrix)


def test_a_crisis_is_followed_within_days(rng):
    returns = market(rng, p=40)
    returns[-10:] *= 3
    levels = [forecast(returns, horizon=h).variances.mean() / 1e-4 for h in (1, 21, 252)]
    assert 11 > levels[0] > 6 > levels[1] > levels[2] > 1


def test_one_wild_asset_is_followed_within_days(rng):
    returns = market(rng)
    returns[-6:, 0] = [0.03, -0.03] * 3
    assert 2e-4 < forecast(returns).variances[0] < 9e-4


def test_a_late_class_of_assets_keeps_its_correlation(rng):
    book = np.c_[market(rng), market(rng, p=6, correlation=0.7)]
    book[:-150, 12:] = np.nan
    assert forecast(book).correlation[12:, 12:].mean() == pytest.approx(0.75, abs=0.1)


def test_a_rise_in_correlation_is_followed(rng):
    correlation = np.where(np.arange(600) < 540, 0.1, 0.7)[:, None]
    returns = np.array([market(rng, 600, 20, correlation) for _ in range(8)])
    equal_weight = forecast(returns).matrix.mean() / 1e-4
    assert equal_weight == pytest.approx(0.7 + 0.3 / 20, rel=0.2)


@pytest.mark.parametrize(("row", "most"), [(0, 1.2), (3, 1.2), (500, 1.2), (599, 4)])
@expects_jumps
def test_an_unadjusted_split_is_survived(rng, row, most):
    returns = market(rng)
    split = returns.copy()
    split[row, 4] = np.log(1 / 4)
    low, high = ratios(forecast(split).matrix, forecast(returns).matrix)
    assert 0.8 < low < high < most


def returns_of(prices):
    return dated(prices[1:] / prices[:-1] - 1)


@expects_jumps
@pytest.mark.parametrize("p", [3, 5, 40])
@pytest.mark.parametrize(
    ("rows", "factor"),
    [([-2], 100), ([-7], 0.01), ([-2], 1.2), (slice(-1, None), 0.5), ([-60, -12, -4], 10)],
    ids=["tick", "earlier tick", "small tick", "split", "three ticks"],
)
def test_bad_prices_leave_the_other_assets_alone(rng, p, rows, factor):
    prices = np.cumprod(1 + np.array([market(rng, 400, p) for _ in range(5)]), 1)
    spoiled = prices.copy()
    count = p // 10 + 1
    for asset in range(count):
        spoiled[:, : 400 - asset, asset][:, rows] *= factor
    found, clean = (
        forecast(x[:, 1:] / x[:, :-1] - 1).matrix[:, count:, count:].sum((1, 2))
        for x in (spoiled, prices)
    )
    assert np.median(found / clean) == pytest.approx(1, abs=0.07)


@expects_jumps
def test_a_crash_of_all_assets_is_no_outlier(rng):
    returns = market(rng)
    returns[-1] = -0.2
    assert forecast(returns).variances.min() > 3e-4


def test_a_wrong_price_is_named_with_its_date(rng):
    prices = np.cumprod(1 + market(rng), 0)
    prices[590, 2] *= 100
    prices[300:, 7] /= 2
    returns = returns_of(prices)
    returns.iloc[[50, 400]] = np.nan
    tick, split = returns.index[[589, 299]].date
    with pytest.warns(
        ShrinkageWarning, match=f"'stock2' in row {tick}, .*'stock7' in row {split};"
    ):
        found = forecast(returns[::-1])
    assert "extreme returns of 'stock2', 'stock7' were clipped" in found.notes
    assert found.select(["stock7"]).notes == found.notes


@pytest.mark.filterwarnings("error")
def test_ordinary_heavy_tails_get_no_warning(rng):
    returns = stocks(rng)
    returns[-3, 0] = 11 * np.sqrt(forecast(returns, at=-3).variances[0])
    returns[100, 1] = -0.5  # This split has left the window.
    forecast(returns)


@pytest.mark.parametrize("ago", [1, 10, 50])
def test_a_price_that_was_carried_forward_is_no_jump(rng, ago):
    prices = np.cumprod(1 + market(rng, p=30), 0)
    carried = prices.copy()
    carried[-ago - 21 : -ago, 0] = carried[-ago - 22, 0]
    carried[-ago:, 0] *= 1.05 * carried[-ago - 1, 0] / carried[-ago, 0]
    with pytest.warns(ShrinkageWarning, match="'stock0' stood still for 10 rows"):
        found = forecast(returns_of(carried))
    clean = forecast(returns_of(prices))
    assert 0.7 < found.variances["stock0"] / clean.variances["stock0"] < 1.1


@pytest.mark.parametrize("p", [1, 12])
def test_a_whole_feed_that_was_carried_forward_is_no_crash(rng, p):
    prices = np.cumprod(1 + market(rng, p=p), 0)
    carried = prices.copy()
    carried[-22:-1] = carried[-23]
    carried[-1] = 0.93 * carried[-2]
    with pytest.warns(ShrinkageWarning, match="stood still for 10 rows"):
        found = forecast(returns_of(carried))
    before = forecast(returns_of(prices[:-22]))
    np.testing.assert_allclose(np.sqrt(found.variances / before.variances), 1, atol=0.2)


@pytest.mark.filterwarnings("ignore:the columns")
def test_weekends_are_no_standstill_after_a_halt(rng):
    returns = dated(market(rng))
    returns.iloc[300:320, 0] = 0
    calendar = returns.asfreq("D", fill_value=0.0)
    np.testing.assert_allclose(forecast(calendar).variances, forecast(returns).variances, rtol=0.02)


def seldom_quoted(rng, every, p=12):
    """Twelve panels, in which the first price is only renewed after so many rows."""
    levels = np.array([market(rng, 841, p) for _ in range(12)]).cumsum(1)
    levels[..., 0] = levels[:, np.arange(841) // every * every, 0]
    return np.diff(levels, axis=1)


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("every", [5, 7, 21, 60])
def test_a_price_that_is_seldom_quoted_keeps_its_volatility(rng, every):
    found = forecast(seldom_quoted(rng, every))
    assert np.sqrt(found.variances[:, 0].mean()) == pytest.approx(0.01, rel=0.25)
    assert not any("restarted" in note for note in found.notes)


@expects_jumps
def test_a_price_that_is_seldom_quoted_keeps_its_correlation(rng):
    # The correlation of single rows is 0.08, and that of months is 0.36.
    found = forecast(seldom_quoted(rng, 5, 40), horizon=21)
    assert 0.2 < found.correlation[:, 0, 1:].mean() < 0.45


def test_the_zeros_of_a_rounded_price_count_in_its_yield(rng):
    prices = np.round(20 * 1.0001 ** np.arange(601), 2)
    fund = prices[1:] / prices[:-1] - 1
    found = forecast(np.c_[market(rng), fund])
    assert found.mean[-1] == pytest.approx(1e-4, rel=0.3)
    assert np.sqrt(found.variances[-1]) == pytest.approx(fund.std(), rel=0.2)


@pytest.mark.parametrize(("rows", "ratio"), [(600, 10), (60, 10), (250, 100), (600, 1)])
def test_a_steady_yield_is_no_risk(rng, rows, ratio):
    # The yield drifts upward, as when interest rates rise.
    yields = 2e-5 * (ratio + np.arange(rows) / 100)
    bills = yields[:, None] + 2e-5 * rng.standard_normal((rows, 4))
    found = forecast(dated(np.c_[bills, stocks(rng, rows, 5)]))
    assert np.sqrt(found.variances[:4].mean()) == pytest.approx(2e-5, rel=0.3)
    assert abs(found.correlation.iloc[0, 1:4].mean()) < 0.2
    np.testing.assert_allclose(found.mean, np.r_[[yields[-1]] * 4, [0] * 5], atol=1.5e-5)
    assert "a steady mean was taken out of 'stock0', 'stock1', 'stock2', 'stock3'" in found.notes


@expects_jumps
def test_a_rate_that_moves_in_steps(rng):
    rate = np.repeat([2e-4, 2.1e-4, 2.2e-4], 200)
    rate[1] *= 1.01
    found = forecast(np.c_[market(rng), rate])
    assert 1e-7 < np.sqrt(found.variances[-1]) < 2e-5


@expects_jumps
def test_stocks_have_no_mean(rng):
    assert not forecast(stocks(rng, 4000, 10) + 1e-3, at=range(50, 4000, 200)).mean.any()
    assert np.mean(forecast(market(rng, 8, 1000, 0), at=[6, 8]).mean != 0) < 0.005


@pytest.mark.parametrize("horizon", [5, 21, 250])
@pytest.mark.parametrize("sizes", [(1, 1), (5, 5), (30, 1), (10, 6, 3)])
def test_markets_that_close_at_different_hours(rng, sizes, horizon):
    # One factor moves three times a day, and each market closes after another of those moves.
    closes = [2, 0, 1][: len(sizes)]
    level = np.cumsum(0.01 / 3**0.5 * rng.standard_normal((6, 2103)), 1)
    markets = np.stack([np.diff(level[:, close::3]) for close in closes], -1)
    returns = np.repeat(markets, sizes, 2) + 0.005 * rng.standard_normal((6, 700, sum(sizes)))
    averages = np.repeat(np.eye(len(sizes)) / sizes, sizes, 1)
    truth = 1e-4 * (horizon - np.abs(np.subtract.outer(closes, closes)) / 3)
    truth += horizon * 0.005**2 * np.diag(1 / np.array(sizes))
    found = forecast(returns, horizon=horizon)
    low, high = ratios(horizon * averages @ found.matrix.mean(0) @ averages.T, truth) ** 0.5
    assert 0.8 < low < high < 1.35
    assert "autocorrelation was counted over the horizon in 6 of 6 items" in found.notes


@pytest.mark.parametrize(
    ("p", "count", "lag_one"), [(1, 1, 0.3), (20, 20, 0.3), (20, 20, -0.3), (40, 1, 0.5)]
)
def test_autocorrelated_returns_give_the_variance_of_their_sum(rng, p, count, lag_one):
    shocks = np.array([market(rng, p=p) for _ in range(8)])
    returns = shocks.copy()
    returns[..., :count] = lfilter([1], [1, -lag_one], shocks[..., :count], axis=1)
    lags = np.abs(np.subtract.outer(range(21), range(21)))
    truth = np.sum(lag_one**lags) / (1 - lag_one**2) / 21
    found, plain = (forecast(x, horizon=21).matrix.mean(0) for x in (returns, shocks))
    assert found[0, 0] / plain[0, 0] == pytest.approx(truth, rel=0.3)
    block = np.s_[:count, :count]
    assert found[block].sum() / plain[block].sum() == pytest.approx(truth, rel=0.3)


def test_independent_rows_keep_their_correlations_over_a_horizon(rng):
    returns = np.array([market(rng, p=8) for _ in range(6)])
    day, month = (forecast(returns, horizon=h).correlation for h in (1, 21))
    assert np.abs(month - day).mean() < 0.02


def test_the_notes_name_what_was_restarted_or_hedged(rng, tmp_path):
    returns = market(rng)
    returns[:, 3] = returns[:, :3].mean(1) + 1e-4 * rng.standard_normal(600)
    returns[-100:, 5] /= 30
    found = forecast(dated(returns), horizon=5, at=[490, 600])
    assert {
        "the volatility of 'stock5' was restarted after a lasting change in 1 of 2 items",
        "a hedge and its tracking error replaced 'stock3' in 2 of 2 items",
    } < set(found.notes)
    assert "restarted" not in repr(found[0])
    assert "one row of the next 5, whose sum has 5 times its covariance" in repr(found[0])
    found.save(tmp_path / "risk.npz")
    assert load(tmp_path / "risk.npz").notes == found.notes


@expects_jumps
def test_a_crash_is_not_counted_twice(rng):
    returns = np.array([market(rng) for _ in range(6)])
    returns[:, -5:] *= 30
    assert 0.2 < np.sqrt(forecast(returns).variances.mean()) < 0.45


@expects_jumps
def test_a_crash_makes_no_hedge(rng):
    returns = np.array([market(rng) for _ in range(6)])
    returns[:, -5:] *= 30
    assert "hedge" not in repr(forecast(returns))


def test_a_new_listing_is_not_understated(rng):
    # Five returns give a variance whose inverse is 5/3 too large, on average.
    variances = forecast(market(rng, 5, 2000, 0)).variances
    assert np.mean(1e-4 / variances) == pytest.approx(1, abs=0.25)


def test_a_late_share_class_leaves_the_first_alone(rng):
    returns = np.array([stocks(rng, 400, 6) for _ in range(6)])
    late = returns[..., :1] + 1e-3 * rng.standard_normal((6, 400, 1))
    late[:, :-70] = np.nan
    found = forecast(np.concatenate([returns, late], 2))
    assert "a hedge and its tracking error replaced 6 in 6 of 6 items" in found.notes


def test_a_few_shared_rows_make_no_hedge(rng):
    returns = market(rng, 100, 3)
    returns[:93, 0] = np.nan
    returns[93:, 0] = returns[93:, 1]
    assert "hedge" not in repr(forecast(returns))


def test_a_halted_stock_does_not_look_safe(rng):
    returns = market(rng)
    returns[400:, 0] = returns[:450, 1] = 0
    with pytest.warns(ShrinkageWarning, match="columns 0 have not moved"):
        np.testing.assert_allclose(forecast(returns).variances[:2], 1e-4, rtol=0.5)


def test_a_halted_price_may_wobble_in_its_last_digit(rng):
    returns = market(rng)
    returns[400:, 0] = 2e-7 * rng.standard_normal(200).clip(-2, 2)
    with pytest.warns(ShrinkageWarning, match="columns 0 have not moved"):
        assert forecast(returns).variances[0] == pytest.approx(1e-4, rel=0.5)


def test_days_without_trading_are_passed_over(rng):
    returns = market(rng)
    padded = np.insert(np.insert(returns, range(5, 600, 5), np.nan, 0), [77, 700], 0, 0)
    assert_same(forecast(padded).matrix, forecast(returns).matrix)


def test_a_new_listing_has_its_correlations_at_once(rng):
    returns = np.array([market(rng, p=30) for _ in range(10)])
    returns[:, :-9, 0] = np.nan
    found = forecast(returns)
    assert found.correlation[:, 0, 1:].mean() == pytest.approx(0.4, abs=0.12)
    assert 0.8e-4 < found.variances[:, 0].mean() < 1.8e-4


def test_gaps_do_not_part_two_share_classes(rng):
    returns = market(rng, p=30)
    returns[:, 10:20] = returns[:, :10] + 0.1 * market(rng, p=10, correlation=0)
    returns[rng.random(returns.shape) < 0.05] = returns[:500, 10] = np.nan
    assert forecast(returns).correlation.diagonal(10)[:10].min() > 0.985


def test_gaps_do_not_part_funds_from_their_holdings(rng):
    returns = market(rng, p=30)
    returns[:, 20:] = (returns[:, :10] + returns[:, 10:20]) / 2 + 0.1 * market(rng, 600, 10, 0)
    hedges = np.hstack([np.eye(10), np.eye(10), -2 * np.eye(10)])
    holed = np.where(rng.random(returns.shape) < 0.05, np.nan, returns)
    risks = [np.trace(hedges @ forecast(X).matrix @ hedges.T) for X in (holed, returns)]
    assert risks[0] < 1.3 * risks[1]


def test_an_asset_not_yet_listed_is_not_held_and_has_no_bearing(rng):
    returns = dated(ragged(rng))
    with pytest.warns(ShrinkageWarning, match="'stock1' have fewer than 5 .* 1 of the forecasts"):
        before = forecast(returns, at=300)
    weights = before.solve(np.ones(12))
    assert 0 < weights["stock1"] / weights.sum() < 1e-6
    others = returns.columns.drop("stock1")
    assert_same(before.matrix.loc[others, others], forecast(returns[others], at=300).matrix)
    assert not before.matrix.loc["stock1", others].any()
    with pytest.warns(ShrinkageWarning, match="'stock2' have not moved"):
        assert forecast(returns, at=590).variances["stock1"] < 3e-4


def test_dates_and_positions_agree_in_any_order(rng):
    returns = dated(market(rng))
    expected = forecast(returns.to_numpy(), at=[550, 103, 600]).matrix
    days = [returns.index[550], returns.index[103] - pd.Timedelta(hours=1), pd.Timestamp("2030")]
    for frame in (returns, returns[::-1], returns.sample(frac=1, random_state=0)):
        assert_same(forecast(frame, at=days).matrix, expected)
        assert_same(forecast(frame, at=[-50, 103, 600]).matrix, expected)
    assert forecast(returns, at=days).solve(np.ones(12)).shape == (3, 12)
    assert forecast(returns).matrix.columns.equals(returns.columns)


@pytest.mark.parametrize(
    "index",
    [
        lambda days: days,
        lambda days: days.tz_localize("Asia/Tokyo"),
        lambda days: days.to_period("D"),
        lambda days: days.date,
        lambda days: days.strftime("%Y-%m-%d"),
    ],
)
def test_dates_in_every_form(rng, index):
    returns = dated(market(rng, 60))
    expected = forecast(returns[:40]).matrix
    frame = returns.set_axis(index(returns.index))
    day = returns.index[40]
    for at in (frame.index[40], frame.index[40:41], str(day.date()), day.date(), day.to_numpy()):
        assert_same(forecast(frame[::-1], at=at).matrix, expected)


@pytest.mark.filterwarnings("error")
def test_batches_and_small_shapes(rng):
    returns = np.array([market(rng, 50, 3) for _ in range(2)])
    found = forecast(returns, at=[[10, 20], [30, 50]], workers=2)
    assert found.shape == (2, 2, 2, 3, 3)
    assert_same(found[1, 1, 0].matrix, forecast(returns[1, :30]).matrix)
    assert forecast(returns, at=[]).shape == (2, 0, 3, 3)
    returns[0, 20, 0] = np.nan
    assert 2e-5 < forecast(returns[0, :, :1]).matrix.item() < 4e-4


def test_wide_panels_stay_factored(rng):
    returns = market(rng, 30, 20_000)
    returns[:20, :100] = np.nan
    found = forecast(returns)
    assert found.dot(np.ones(20_000)).mean() / 20_000 == pytest.approx(0.4e-4, rel=0.6)


def test_wide_panels_need_no_matrix_of_peers(rng):
    returns = market(rng, 60, 4000)
    tracemalloc.start()
    follow_volatility(returns, 1.0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 4000**2


def test_a_short_history_is_not_measured_on_long_sums(rng):
    returns = lfilter([1], [1, -0.6], market(rng, 60, 100, 0).T)[..., None]
    logs = np.log(forecast(returns, horizon=21).variances)
    assert logs.std() < 0.72


def test_it_beats_a_half_life_on_real_stocks():
    datasets = pytest.importorskip("skfolio.datasets")
    returns = datasets.load_sp500_dataset().pct_change()["2005":"2010"].to_numpy()
    days = np.arange(500, len(returns), 5)
    windows = np.array([returns[day - 500 : day] for day in days])
    realised = returns[days, None]
    rolling = estimate(windows, half_life=60, outliers="keep")
    gain = forecast(returns, at=days).log_likelihood(realised) - rolling.log_likelihood(realised)
    assert gain.mean() / 20 > 0.02


def test_a_fill_value_is_named(rng):
    returns = dated(market(rng))
    returns.iloc[-40:-30, 3] = -99.99
    with pytest.warns(ShrinkageWarning, match=r"-99\.99 recurs in column 'stock3'"):
        forecast(returns)


def test_a_clipped_return_is_noted_if_it_matters(rng):
    returns = market(rng)
    returns[300, 0] = 0.07
    assert "clipped" not in repr(forecast(returns))
    returns[595, 1] = -0.07
    assert "extreme returns of 1 were clipped" in forecast(returns).notes


def test_prices_are_noticed(rng):
    with pytest.warns(ShrinkageWarning, match="like prices"):
        forecast(np.exp(market(rng).cumsum(0)))


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        (lambda X: X, {"at": [50, 3]}, ValueError, "too few rows.* before position 3"),
        (lambda X: X[:4], {}, ValueError, "too few rows"),
        (lambda X: X, {"at": 61}, ValueError, "position 61, but X has 60 rows"),
        (lambda X: X, {"at": [20.5]}, TypeError, "whole positions or dates"),
        (lambda X: X, {"at": "2020-02-03"}, TypeError, "X has no dates"),
        (dated, {"at": "soon"}, ValueError, "at must hold"),
        (dated, {"at": [pd.NaT]}, ValueError, "at must hold"),
        (lambda X: X, {"horizon": 0}, ValueError, "horizon must be at least 1"),
        (lambda X: X * 1j, {}, TypeError, "real"),
        (lambda X: np.where(X > 0.02, np.inf, X), {}, ValueError, "infinite"),
    ],
)
def test_bad_input_is_named(rng, change, options, error, message):
    with pytest.raises(error, match=message):
        forecast(change(market(rng, 60)), **options)


def test_the_items_of_a_backtest_keep_their_labels(rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    batch = forecast(frame, at=[150, 180])
    b = pd.Series([1.0, 2, 3], list("cab"))
    assert batch.matrix.shape == (2, 3, 3) and batch.variances.shape == (2, 3)
    np.testing.assert_allclose(batch.solve(b)[1], batch[1].solve(b)[list("abc")])


def test_a_dated_batch_is_picked_from_by_date(rng):
    returns = dated(market(rng, 60))
    day = str(returns.index[50].date())
    expected = forecast(returns[:50]).matrix
    for at in (returns.index[40:], range(40, 60)):
        assert_same(forecast(returns, at=at).at(day).matrix, expected)


def test_a_backtest_too_large_for_memory_is_refused_at_once(rng, monkeypatch):
    monkeypatch.setattr(forecasting, "memory_limit", lambda: 1e5)
    monkeypatch.setattr(forecasting, "read_panel", None)
    with pytest.raises(MemoryError, match=r"500 forecasts of 12 assets .* pieces of at most"):
        forecast(market(rng), at=range(100, 600))


def test_the_averages_are_those_of_pandas(rng):
    returns = np.r_[[1.0, -1] * 500, rng.uniform(-2, 2, 300)]
    found = follow_variance(returns[None], RULES)[:2, 0, -1]
    expected = [pd.Series(returns**2).ewm(halflife=h, adjust=False).mean() for h in (5, 180)]
    np.testing.assert_allclose(found, [series.iloc[-1] for series in expected])


@pytest.mark.parametrize(
    ("p", "held", "error", "flaw"),
    [
        (20, 20, 1e-4, None),
        (20, 20, 1.5e-3, None),
        (60, 2, 1e-5, None),
        (60, 60, 1e-4, None),
        (20, 20, 1e-4, "split"),
        (20, 20, 1e-4, "gaps"),
        (20, 10, 1e-4, "late"),
    ],
)
@expects_jumps
def test_hedges_keep_their_risk(rng, p, held, error, flaw):
    returns = stocks(rng, p=p)
    weights = (np.arange(p) < held) / held
    book = np.c_[returns, returns @ weights + error * rng.standard_normal(700)]
    if flaw == "split":
        book[-60, 0] = -0.7
    book[(rng.random(book.shape) < 0.02) & (flaw == "gaps")] = np.nan
    book[: 500 * (flaw == "late"), -1] = np.nan
    assert risk(book, np.r_[weights, -1]) == pytest.approx(error, rel=0.3)
    assert risk(book, np.r_[0 * weights, 1]) == pytest.approx(risk(returns, weights), rel=0.08)


@pytest.mark.parametrize("p", [5, 30])
def test_a_fund_that_holds_its_shares_keeps_its_tracking_error(rng, p):
    returns = stocks(rng, 900, p)
    days = np.arange(800, 900, 8)
    values = np.cumprod(np.r_[np.ones((1, p)), 1 + returns], 0)
    by_value = values / values.sum(1, keepdims=True)
    equal = np.full(values.shape, 1 / p)
    funds = np.transpose([np.vecdot(returns, weights[:-1]) for weights in (by_value, equal)])
    book = np.c_[returns, funds + 1e-4 * rng.standard_normal(funds.shape)]
    backtest = forecast(book, at=days)
    for weights, short in zip((by_value, equal), -np.eye(2), strict=True):
        hedged = np.c_[weights[days], np.tile(short, (len(days), 1))]
        assert np.vecdot(hedged, backtest.dot(hedged)) ** 0.5 == pytest.approx(1e-4, rel=0.35)
    assert_same(backtest[-1].matrix, forecast(book[: days[-1]]).matrix)


def test_returns_in_percent_give_the_same_hedge(rng):
    returns = stocks(rng)
    book = np.c_[returns, returns[:, :6] + 2e-3 * rng.standard_normal((700, 6))]
    assert_same(forecast(100 * book).matrix, 1e4 * forecast(book).matrix)


def test_a_hedge_is_kept_among_more_assets_than_rows(rng):
    book = market(rng, 100, 150)
    book[:, 2] = book[:, 0] - book[:, 1] + 1e-4 * rng.standard_normal(100)
    assert risk(book, np.r_[1, -1, -1, np.zeros(147)]) == pytest.approx(1e-4, rel=0.3)


def test_an_exact_copy_leaves_the_matrix_definite(rng):
    returns = market(rng)
    found = forecast(np.c_[returns, -2 * returns[:, 0]])
    assert 1e-13 < 1 + found.correlation[0, -1] < 1e-8
    assert np.linalg.eigvalsh(found.matrix)[0] > 0


@pytest.mark.parametrize("broken", [0, 1])
@expects_jumps
def test_a_hedge_that_breaks_is_given_up(rng, broken):
    returns = market(rng, 620)
    returns[:, 0] = returns[:, 1] + 1e-4 * rng.standard_normal(620)
    usual = forecast(returns).variances[1 - broken]
    returns[-6:, broken] = -0.15
    found = forecast(returns).variances
    assert found[1 - broken] < 4 * usual < 0.1**2 < found[broken]


@pytest.mark.parametrize(("days", "low", "high"), [(2, 0, 0.02), (3, 0.7, 1.4), (10, 0.7, 1.4)])
@expects_jumps
def test_a_run_of_jumps_is_believed(rng, days, low, high):
    returns = stocks(rng, p=8)
    peg = np.r_[1e-4 * rng.standard_normal(700 - days), np.full(days, -0.03)]
    found = forecast(np.c_[returns, peg])
    assert low < np.sqrt(found.variances[-1]) / 0.03 < high
    np.testing.assert_allclose(np.sqrt(found.variances[:-1] / forecast(returns).variances), 1, 0.1)


@pytest.mark.parametrize(("days", "calm"), [(60, 5e-4), (200, 2e-3)])
def test_a_run_of_calm_is_believed(rng, days, calm):
    returns = market(rng)
    returns[-days:, 0] = calm * rng.standard_normal(days)
    assert np.sqrt(forecast(returns).variances[0]) == pytest.approx(calm, rel=0.35)


@pytest.mark.parametrize("correlation", [0, 0.7])
@expects_jumps
def test_a_crash_in_one_class_leaves_another_alone(rng, correlation):
    wild = stocks(rng)
    bonds = 0.2 * market(rng, 700, 20, correlation)
    wild[-15:] *= 5
    found = forecast(np.c_[wild, bonds]).variances.reshape(2, 20).mean(1)
    alone = [forecast(part).variances.mean() for part in (wild, bonds)]
    np.testing.assert_allclose(found, alone, rtol=0.15)


@pytest.mark.parametrize(
    ("p", "weekly", "mark"), [(1, True, 0.0), (20, True, np.nan), (20, False, 0.0)]
)
def test_the_zeros_of_a_shut_market_are_no_calm(rng, p, weekly, mark):
    returns = market(rng, p=p)
    book = np.full((840, p + 1), mark)
    trading = np.arange(840) % 7 < 5
    book[trading if weekly else rng.permutation(trading), :p] = returns
    book[:, p] = 0.04 * rng.standard_normal(840)
    even = np.ones(p)
    assert risk(book, np.r_[even, 0]) == pytest.approx(risk(returns, even), rel=0.08)


@pytest.mark.parametrize("rate", [0, 1e-4])
def test_cash_has_no_risk(rng, rate):
    returns = dated(market(rng))
    with pytest.warns(ShrinkageWarning, match="'cash' have had one constant return"):
        found = forecast(returns.assign(cash=rate))
    assert 0 < found.variances["cash"] < 1e-11
    assert "deficient" not in repr(found)
    assert_same(found.matrix.iloc[:-1, :-1], forecast(returns).matrix)


@pytest.mark.filterwarnings("ignore:the columns")
def test_the_order_of_the_columns_does_not_matter(rng):
    returns = ragged(rng)
    order = rng.permutation(12)
    returns[:, 3] = returns[:, 4] + 1e-3 * rng.standard_normal(600)
    assert_same(forecast(returns[:, order]).matrix, forecast(returns).matrix[np.ix_(order, order)])


def test_assets_that_never_trade_together_are_named(rng):
    returns = dated(market(rng))
    returns.iloc[::2, 0] = returns.iloc[1::2, 1] = np.nan
    with pytest.warns(ShrinkageWarning, match="'stock0', 'stock1', are never observed together"):
        forecast(returns)


def test_the_least_risk_variance_is_what_new_rows_show(rng):
    # The exposures to the market drift, so that a hedge which is fitted to the past leaks.
    betas = 1 + 0.4 * np.cos(np.arange(500)[:, None] / 200 + rng.uniform(0, 2 * np.pi, (4, 1, 100)))
    returns = betas * rng.standard_normal((4, 500, 1)) + rng.standard_normal(betas.shape)
    truth = betas[:, -1, None] * betas[:, -1, :, None] + np.eye(100)
    covariance, weights, variance = least_risk_forecast(returns, None, 1, None)
    true = np.vecdot(weights, weights @ truth)
    np.testing.assert_allclose(weights.sum(-1), 1)
    assert np.mean(true / variance) ** 0.5 == pytest.approx(1, abs=0.13)
    assert np.mean(true / np.vecdot(weights, weights @ covariance.matrix)) ** 0.5 > 1.13


def test_the_least_risk_weights_pass_over_what_cannot_be_bought(rng):
    returns = ragged(rng)
    mu = np.array([np.ones(12), np.arange(12.0)])
    returns[:, 2] /= 10
    with pytest.warns(ShrinkageWarning, match="columns 2 have not moved"):
        _, weights, variance = least_risk_forecast(returns, mu, 5, None)
    np.testing.assert_allclose(np.vecdot(weights, mu), 1)
    assert np.abs(weights[:, 2]).max() < 1e-5
    np.testing.assert_allclose(
        variance, 4e-5 * weights.sum(1) ** 2 + 6e-5 * (weights**2).sum(1), rtol=0.5
    )
