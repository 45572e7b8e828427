import numpy as np
import pytest

from fermpilot.papers.iturin import reproduce


@pytest.fixture(scope="module")
def reproduction():
    return reproduce()


@pytest.fixture(scope="module")
def recomputed(reproduction):
    return {value.name: value.recomputed for value in reproduction.values}


def test_every_value_is_one_number_under_its_own_name(reproduction, recomputed):
    assert len(recomputed) == len(reproduction.values)
    assert np.isfinite(list(recomputed.values())).all()


def test_what_can_be_recovered_agrees_with_the_print(reproduction):
    recoverable = ("Tables 1 and 7", "Table 2", "Table 5", "amplitude", "gain over", "error of the printed", "equation")
    values = [value for value in reproduction.values if any(part in value.name for part in recoverable)]
    assert len(values) == 52
    for value in values:
        assert value.recomputed == pytest.approx(value.printed, rel=0.006, abs=0.005 if value.printed < 1 else 0.5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("quadratic: optimum titer", 13487.06),
        ("quadratic: training RMSE", 29.253),
        ("quadratic: test RMSE", 591.23),
        ("Table 2: Asn² sequential SS", 656707.7),
        ("Table 6, printed quadratic predictions: training RMSE", 39.03),
        ("Table 6, printed quadratic predictions: test RMSE", 587.71),
        ("Table 6, printed network predictions: training RMSE", 5.704),
        ("Table 6, printed network predictions: test RMSE", 314.33),
        ("Table 6, printed network predictions: test r", 0.92618),
    ],
)
def test_the_corrected_values(recomputed, name, expected):
    assert recomputed[name] == pytest.approx(expected, rel=1e-4)


def test_choosing_on_the_test_runs_flatters_a_network_and_is_labelled(reproduction, recomputed):
    chosen = recomputed["network chosen on the test runs: test RMSE"]
    assert chosen < 0.7 * recomputed["typical 3-7-1 network: median test RMSE"]
    page = reproduction.report.html()
    assert all(text in page for text in ("no fair test", "Figure 1", "Figure 2", "Figure 3", "verification"))
