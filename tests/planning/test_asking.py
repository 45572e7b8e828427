"""Bad requests, the command, and where a plan's file goes next."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import fermpilot as fp
from fermpilot.control.schedules import read_schedules
from fermpilot.planning.notes import doubts
from fermpilot.planning.proposal import Interval
from fermpilot.reactor.config.reading import read_run
from fermpilot.simulation.harvests import run_batch, usual_schedule

RUN_FILE = """
model = "model.json"
batch = {inoculated = 2027-03-14T16:00:00, feed_start_h = 0, end_h = 72}
control = {setpoint = "fermpilot-results/plan.csv", interval_h = 2}
feed = {limits = [0, 100], max_move = 30}
server = {url = "opc.tcp://127.0.0.1:4840"}
pump = {actual = "ns=2;s=Pump.Actual", unit = "10 mL/h"}
"""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hours": (72, 48)}, "from low to high"),
        ({"hours": 4320}, "longest batch ended at 72 h"),
        ({"hours": float("nan")}, "finite"),
        ({"interval_h": 0.001}, "interval must be from"),
        ({"feed_limits": {"glycerol": (0, 1)}}, "'glycerol' is not among the feeds: the model has 'feed'"),
        ({"feed_limits": (5, 1)}, "must be under"),
        ({"feed_limits": {}}, "names no feed"),
        ({"max_volume": 40}, "a batch starts with 5"),
        ({"max_volume": 100_000}, "Check its unit"),
        ({"maximize": "profit"}, "'amount', 'titer'"),
        ({"limits": {"acetate": 2}}, "'acetate' is not among"),
        ({"conditions": {"temp": 30}}, "the model has none"),
        ({"probability": 95}, "from 0.5 to 0.99"),
        ({"feed_limits": (10, 50), "max_total": 100}, "the lowest feed takes 720"),
        ({"hours": 24, "batch": run_batch(usual_schedule(), "now", 0)}, "Nothing is left to plan"),
    ],
)
def test_a_bad_request_is_refused(planned, options, message):
    with pytest.raises(fp.InputError, match=message):
        planned(**options)


def test_a_model_that_lacks_something_says_what(model, induced):
    with pytest.raises(fp.InputError, match="earlier release"):
        fp.optimize_feed(fp.load_model(Path(__file__).parents[1] / "dynamics" / "version-1.json"))
    with pytest.raises(fp.InputError, match="can't forecast 'co2'"):
        fp.optimize_feed(replace(model, columns=replace(model.columns, signals=("co2",))), limits={"co2": 3})
    with pytest.raises(fp.InputError, match="no volume"):
        fp.optimize_feed(induced, max_volume=3)
    with pytest.raises(fp.InputError, match="effect at 303 is unknown"):
        fp.optimize_feed(induced, conditions={"temp": 303})
    with pytest.raises(fp.InputError, match="--product biomass"):
        fp.optimize_feed(replace(model, columns=replace(model.columns, product=None)))


def test_a_ceiling_that_costs_most_of_the_harvest_is_not_blamed_on_the_batches(plan):
    for gain, blamed in ((Interval(-0.95, -0.99, -0.88), False), (Interval(0, -0.7, 2), True)):
        notes = doubts(SimpleNamespace(choices=plan.proposal.choices, gain=gain))
        assert any("could be anything" in note for note in notes) == blamed


@pytest.mark.parametrize(
    ("titer", "volume", "unit"), [("g/L", "mL", "mg"), ("kU/l", "L", "kU"), ("U/mL", "L", "U/mL × L"), ("g/L", "", "")]
)
def test_the_harvests_unit_is_the_plainest(plan, model, titer, volume, unit):
    columns = replace(model.columns, units={"titer": titer, "volume": volume})
    assert replace(plan.task, model=replace(model, columns=columns)).unit == unit


def test_with_no_limits_given_it_stays_within_the_batches(model):
    best = fp.optimize_feed(model, product="biomass").best()
    assert best.feed.max() <= 1.005 * model.summary.feed_range[1]
    assert best.volume.max() <= model.summary.reading_ranges["volume"][1]


def test_the_command_writes_a_schedule_that_is_followed_as_it_is(cli, model, plan):
    model.save("model.json")
    limits = "--hours", 72, "--feed", "feed=0:100", "--interval", 2, "--max-volume", 100
    result = cli("plan", "model.json", *limits, "--json").json
    assert [row["feed"] for row in result["best"]] == plan.best().feed.tolist()
    assert len(result["suggested"]) == 2
    assert "Expected harvest" in Path(result["report"]).read_text(encoding="utf-8")
    schedules = read_schedules(result["schedule"])
    assert schedules.biomass is None
    for later_h in (0, 1.9):
        assert schedules.feed(plan.best().time_h + later_h).tolist() == plan.best().feed.tolist()
    assert cli("simulate", "model.json", "--schedule", result["schedule"], "--feed-limits", 0, 100).code == 0
    Path("run.toml").write_text(RUN_FILE, encoding="utf-8")
    assert read_run("run.toml").control.reference == schedules.feed


@pytest.mark.parametrize("arguments", [("--hours", "3 days"), ("--limit", "2"), ("--feed", "feed=100")])
def test_the_command_refuses_a_bad_option(cli, model, arguments):
    result = cli("plan", model.save("model.json"), *arguments)
    assert (result.code, arguments[1].split("=")[-1] in result.err) == (2, True)
