import numpy as np
import pytest

from fermpilot import InputError
from fermpilot.control.schedules import Schedules, read_schedules
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.tables.schedule import Schedule, parse_schedule, write_schedules


def test_linear_in_between_and_level_outside():
    assert Schedule({22: 20, 12: 10})(np.array([0, 17, 99])).tolist() == [10, 15, 20]


@pytest.mark.parametrize("points", [{}, [1, 2], {1: np.nan}, {np.inf: 1}, {1: -2}, {"a": 1}, {1: "2"}, {1: True}])
def test_bad_points_are_refused(points):
    with pytest.raises(InputError, match="The set point"):
        Schedule(points, "The set point")


@pytest.mark.parametrize("text", ["", "12", "12:14,5", "12:1:2", "12:nan", "1:2,1:3"])
def test_bad_text_is_refused(text):
    with pytest.raises(InputError):
        parse_schedule(text)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_file_gives_back_what_was_written(tmp_path, suffix):
    biomass, feed = parse_schedule("12:14.5, 22:20"), Schedule({0: 0, 15.5: 1e-3})
    write_schedules(path := tmp_path / f"run.{suffix}", biomass, feed, units={"biomass": "g/L"})
    assert read_schedules(path) == Schedules(biomass, feed)
    with pytest.raises(InputError, match="mg/L"):
        read_schedules(path, Columns(units={"biomass": "mg/L"}))


def test_units_are_compared_by_meaning(tmp_path):
    write_schedules(path := tmp_path / "run.csv", {0: 1}, {0: 2}, units={"biomass": "µg/L", "feed": "10 mL/h"})
    assert read_schedules(path, Columns(units={"biomass": "ug/L"})).biomass == Schedule({0: 1})
    with pytest.raises(InputError, match=r"1\.0 mL/h"):
        read_schedules(path, Columns(units={"feed": "1.0 mL/h"}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_h,biomass\n1,2\n1,3\n", "row 3, column time_h"),
        ("time_h,biomass\n1,2\n,3\n", "row 3, column time_h"),
        ("time_h,feed\n1,2\n2,-3\n", "row 3, column feed"),
        ("time_h,titer\n1,2\n2,3\n", "needs values"),
    ],
)
def test_a_bad_file_is_refused_with_its_cell(tmp_path, text, message):
    (path := tmp_path / "run.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_schedules(path)
