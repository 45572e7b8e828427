import pytest
from hypothesis import given
from hypothesis import strategies as st

import fermpilot as fp
from fermpilot.tables.units import amount_of, conversion, hours_in, is_amount, is_percent, is_rate, same_unit

# Each group is one unit, and no two groups are.
GROUPS = [
    ["µg/L", "ug/L", "μg/l", "ng/mL", "mcg/L"],
    ["g/L", "g L-1", "g·L⁻¹", "g.l-1", "g L^-1", "mg/mL", "G/L", "g per litre", "g L−1"],
    ["g/100 mL", "g/dL"],
    ["mL/h", "ml/hr", "mL h-1", "ML/H", "1.0 mL/h", "(mL/h)", "mL / hour"],
    ["g/L/h", "g/(L h)", "g L-1 h-1", "g/L·h"],
    ["h", "hours", "Hr", "(h)"],
    ["1/h", "h-1", "/h"],
    ["°C", "degC", "℃", "º C", "deg C", "C"],
    ["mM", "mmol/L", "mmol l-1", "MMOL/L"],
    ["10^6 cells/mL", "1e6 cells/ml", "×10⁶ cells/mL"],
    ["OD600", "OD 600", "od600"],
    ["% v/v", "% (v/v)"],
    ["L/min", "lpm"],
    *([unit] for unit in ("mU/mL", "MU/mL", "10 mL/h", "mL/min", "mL", "mm", "M", "°F", "OD660", "% w/v", "g/g")),
    *([unit] for unit in ("mol/mol", "10^5 cells/mL", "mS/cm", "mPa", "MPa", "g/kg", "g/h")),
]


def test_spellings_of_one_unit_agree_and_no_others():
    units = [(number, unit) for number, group in enumerate(GROUPS) for unit in group]
    assert [(a, b) for i, a in units for j, b in units if same_unit(a, b) != (i == j)] == []
    assert same_unit("", "g/L")


def test_what_a_unit_measures():
    units = ["mL/h", "g L-1 d-1", "mL/24 h", "1/h", "(ml)", "kg", "g/L", "min", "% (w/w)", "rpm", None]
    assert [unit for unit in units if is_rate(unit)] == units[:4]
    assert [amount_of(unit) for unit in units[:5]] == ["mL", "g/L", "mL", None, None]
    assert [unit for unit in units if is_amount(unit)] == ["(ml)", "kg"]
    assert [unit for unit in units if is_percent(unit)] == ["% (w/w)"]
    assert {unit: hours_in(unit) for unit in units if hours_in(unit)} == {"min": 1 / 60}
    assert conversion("L/d", "mL/h") == pytest.approx(1000 / 24)
    assert conversion("g/h", "mL/h") is None


@given(*[st.text("mMgLh/ -^0139e.%°(⁻¹", max_size=12)] * 2)
def test_any_text_can_be_compared(one, other):
    assert same_unit(one, other) == same_unit(other, one)
    assert is_rate(one) or amount_of(one) is None


def test_cells_may_spell_the_unit_of_their_header_another_way(tmp_path):
    (tmp_path / "a.csv").write_text("x,y (µg/L)\n1,2 ug/l\n2,3 μg/L\n", encoding="utf-8")
    assert fp.read_table(tmp_path / "a.csv").y.tolist() == [2, 3]
