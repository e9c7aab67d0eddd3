import warnings

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from tests.naive import assert_close

X = (np.random.default_rng(2).normal(size=(60, 3)) * np.linspace(1, 5, 60)[:, None]).round(3)
RECENT = sh.exponential_weights(60, 10)
DAYS = pd.date_range("2020-12-01 09:30", periods=60)
MONTHS = pd.date_range("1997-03-01", periods=60, freq="MS")
# Those that a file's cells could spoil; tests/test_dates.py has the rest.
SPELLINGS = {
    **{form: DAYS.strftime(form) for form in ("%Y%m%d", "%d.%m.%y", "%d-%b-%y", "%b %d, %Y")},
    **{f"monthly {form}": MONTHS.strftime(form) for form in ("%Y%m", "%Y %b", "%d/%m/%Y")},
    "no zeros": [f"{day.month}/{day.day}/{day.year}" for day in DAYS],
    "capitals": DAYS.strftime("%d%b%Y").str.upper(),
    "clock": pd.date_range("2021-01-01 09:30", periods=60, freq="min").strftime("%H:%M:%S"),
    "hours": pd.date_range("2021-01-01 09:30", periods=60, freq="min").strftime("%H:%M"),
    "years": range(1960, 2020),
    "durations": [f"{k} days" for k in range(60)],
    "quarters": pd.period_range("2005Q1", periods=60, freq="Q").strftime("%qQ%y"),
    "Excel's serial numbers": range(44197, 44257),
    "Unix time": 1_600_000_000 + 86400 * np.arange(60),
}


def dated(values, labels=DAYS):
    return pd.DataFrame(values, pd.Index(labels, name="Date"), ["a", "b", "c"])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_that_run_backwards_are_put_in_order(run, spelling):
    result, err = run(dated(X, SPELLINGS[spelling])[::-1].to_csv(), "--half-life", "10")
    assert "run backwards" in err
    assert_close(result, sh.estimate(X, weights=RECENT).matrix)


def test_days_newest_first_whose_hours_ascend(run):
    levels = pd.MultiIndex.from_product([DAYS[:10].date, range(9, 15)], names=["date", "hour"])
    frame = dated(X).set_axis(levels).sort_index(ascending=[False, True])
    result = run(frame.to_csv(), "--half-life", "10")[0]
    assert_close(result, sh.estimate(X, weights=RECENT).matrix)


def test_dates_across_the_top(run):
    result = run(dated(X)[::-1].T.to_csv(), "--transpose", "--half-life", "10")[0]
    assert_close(result, sh.estimate(X, weights=RECENT).matrix)


def test_shuffled_dates_are_sorted_where_order_counts(run):
    text = dated(X).sample(frac=1, random_state=0).to_csv()
    assert "oldest" not in run(text)[1]
    assert_close(run(text, "--half-life", "10")[0], sh.estimate(X, weights=RECENT).matrix)
    either = dated(X, [f"{1 + i % 12}/{1 + i * 7 % 5}/2021" for i in range(60)]).to_csv()
    assert "day or month first" in run(either, "--half-life", "10")[1]


def test_prices(run):
    prices = 100 * np.cumprod(1 + X / 100, axis=0)
    text = dated(prices)[::-1].to_csv()
    assert "--prices" in run(text)[1]
    assert_close(run(text, "--prices")[0], sh.estimate(X[1:] / 100).matrix, 1e-9)
    assert "a price must be positive" in run(dated(X).to_csv(), "--prices")[1]


def test_positive_signals_are_not_taken_for_prices(run, rng):
    smooth = pd.DataFrame(rng.normal(size=(2000, 3))).rolling(8).mean().dropna()
    for values in (100 + X, 800 + smooth):
        assert "--prices" not in run(pd.DataFrame(values).add_prefix("c").to_csv())[1]


def test_a_dated_row_without_prices_costs_no_return(run):
    prices = dated(100 * np.cumprod(1 + X / 100, axis=0), pd.bdate_range("2021-01-01", periods=60))
    result = run(prices.asfreq("D")[::-1].to_csv(), "--prices")[0]
    assert_close(result, sh.estimate(X[1:] / 100).matrix, 1e-9)


def test_unreadable_dates_are_refused_where_order_counts(run):
    text = dated(X, DAYS.date).to_csv().replace("2020-12-05", "2020-12-55")
    assert_close(run(text)[0], sh.estimate(X).matrix)
    assert "row 6: the rows' labels look like dates" in run(text, "--half-life", "10")[1]
    result = run(text, "--half-life", "10", "--exclude", "date")[0]
    assert_close(result, sh.estimate(X, weights=RECENT).matrix)


@pytest.mark.parametrize("parts", [["year", "month", "day"], ["date", "time"]])
def test_dates_in_several_columns(run, parts):
    times = DAYS if "day" in parts else pd.date_range("2021-01-01", periods=60, freq="h")
    frame = dated(X).set_axis(
        pd.MultiIndex.from_arrays([getattr(times, k) for k in parts], names=parts)
    )
    result = run(frame.sample(frac=1, random_state=0).to_csv(), "--half-life", "10")[0]
    assert_close(result, sh.estimate(X, weights=RECENT).matrix)


def prices_of(returns):
    return dated(100 * np.cumprod(1 + returns, 0), pd.bdate_range("2021", periods=len(returns)))


@pytest.mark.parametrize("name", ["estimate", "forecast"])
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("again", [slice(None), slice(30, 31)])
def test_repeated_dates_of_prices_are_refused(run, tmp_path, name, suffix, again):
    prices = prices_of(X / 100)
    twice = pd.concat([prices, prices[again]])
    path = tmp_path / f"prices{suffix}"
    {".csv": twice.to_csv, ".parquet": twice.to_parquet, ".xlsx": twice.to_excel}[suffix](path)
    result, err = run(path, "--prices", name=name)
    assert result is None
    assert f"both have the date {prices[again].index[0].date()}" in err


def test_dates_may_repeat_between_items_or_if_they_are_excluded(run, tmp_path):
    prices = prices_of(X / 100)
    both = pd.concat([prices.assign(desk="x"), prices.assign(desk="y")])
    run(both.to_csv(), "--prices", "--items", "desk", "-o", str(tmp_path / "both.npy"))
    expected = sh.estimate(X[1:] / 100).matrix
    assert_close(np.load(tmp_path / "both.npy")[1], expected, 1e-9)
    intraday = prices.set_axis(prices.index[::4].repeat(4))
    assert_close(run(intraday.to_csv(), "--prices", "--exclude", "Date")[0], expected, 1e-9)


@pytest.mark.parametrize("missing", [1, 3])
@pytest.mark.parametrize("command", [["forecast"], ["estimate", "--missing", "impute"]])
def test_a_move_across_missing_prices_counts(run, rng, missing, command):
    prices = prices_of(0.01 * rng.standard_normal((200, 3)))
    prices.iloc[-2:, 1] *= 0.8
    prices.iloc[-2 - missing : -2, 1] = np.nan
    returns = prices.pct_change()[1:]
    move = prices.b.iloc[-2] / prices.b.iloc[-3 - missing] - 1
    returns.iloc[-2, 1] = move / np.sqrt(missing + 1)
    result, err = run(prices.to_csv(), "--prices", *command[1:], name=command[0])
    with warnings.catch_warnings(action="ignore"):
        expected = sh.estimate(returns, missing="impute") if command[1:] else sh.forecast(returns)
    assert_close(result, expected.matrix, 1e-6)
    assert "counted 1 move(s) across missing prices" in err


@pytest.mark.parametrize("command", [["forecast"], ["estimate", "--missing", "impute"]])
def test_missing_prices_do_not_part_two_share_classes(run, rng, command):
    returns = 0.01 * rng.standard_normal((600, 3))
    returns[:, 1] = returns[:, 0] + 0.05 * returns[:, 1]
    prices = prices_of(returns).mask(rng.random(returns.shape) < 0.04)
    result = run(prices.to_csv(), "--prices", *command[1:], name=command[0])[0]
    assert np.sqrt([1, -1, 0] @ result @ [1, -1, 0]) == pytest.approx(5e-4, rel=0.4)


def test_a_forecast_says_that_it_is_for_one_row(run):
    err = run(dated(X).to_csv(), "--horizon", "21", name="forecast")[1]
    assert "for one row of the next 21, whose sum has 21 times its covariance" in err
