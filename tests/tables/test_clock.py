from pathlib import Path

import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.tables.reading.clock import has_time_zone, parse_times
from fermpilot.tables.reading.reader import as_table

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-28T14:00:00+01:00",
        "3/28/2024 2:00:00 PM +01:00",
        "2024-03-28 14:00:00 UTC+01:00",
        "28.03.2024 14:00 GMT+1",
        "28 Mar 2024 18:30:00 GMT+0530",
        "3/28/2024 8:00 AM (UTC-05:00)",
        "3/28/2024 1:00 PM UTC",
        "2024-03-28 13:00:00 GMT",
    ],
)
def test_an_offset_in_any_spelling_gives_utc(text):
    table = pd.DataFrame({"t": [text]})
    assert has_time_zone(table.t)
    assert parse_times(table, "t")[0] == pd.Timestamp("2024-03-28 13:00")


def test_local_times_among_zoned_ones_are_refused():
    with pytest.raises(fp.InputError, match=r"row 2.*no time zone"):
        parse_times(pd.DataFrame({"t": ["2024-03-28 14:00+01:00", "2024-03-28 15:00"]}), "t")


def test_elapsed_hours_and_minutes_are_hours():
    assert fp.read_table(CASES / "elapsed-h-mm.csv").time_h.tolist() == [0, 5.5, 26.25]
    table = as_table(pd.DataFrame({"time (hh:mm:ss)": ["00:00:00", "01:30:36", "0:00", "2"]}))
    assert (table.time.tolist(), table.attrs["units"]) == ([0, 1.51, 0, 2], {"time": "h"})


@pytest.mark.parametrize("cells", [["08:00", "14:00"], ["0:00", "18:00", "2:15"]])
def test_times_of_day_are_not_taken_for_elapsed_hours(cells):
    with pytest.raises(fp.InputError, match="could be a time of day"):
        as_table(pd.DataFrame({"time_h": cells}))
