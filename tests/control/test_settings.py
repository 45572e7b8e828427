import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fermpilot.control.replay import replay
from fermpilot.control.settings import ControlSettings
from fermpilot.simulation.setup import prepare

SETTINGS = ControlSettings({12: 14}, (10, 55), 10, 1, control_start_h=12)


@pytest.mark.parametrize(
    ("changes", "start_h"),
    [
        ({"max_move": 5, "setpoint": None}, 12),
        ({"setpoint": {6: 9}, "reference": {2: 15}}, 6),
        ({"reference": {-2: 15}}, 0),
        ({"setpoint": {6: 9}, "control_start_h": 8}, 8),
    ],
)
def test_control_starts_with_a_new_schedule_unless_its_start_is_given(changes, start_h):
    assert SETTINGS.overridden(**changes).control_start_h == start_h


def test_the_default_move_is_a_fifth_of_the_given_range(model):
    assert ControlSettings.for_model(model, feed_limits=(0, 100), max_move=None).max_move == 20
    assert prepare(model, feed_limits=(0, 100)).controller().settings.max_move == 20


@given(st.floats(0, 200), st.floats(10, 55))
def test_an_allowed_feed_is_the_nearest_within_the_limits(wanted, before):
    low, high = max(before - 10, 10), min(before + 10, 55)
    assert SETTINGS.allowed(wanted, before) == sorted([low, wanted, high])[1]


def test_replicates_count_as_their_mean_and_a_negative_assay_as_zero(build):
    replayed, told = build(), build()
    assays = [(4, "biomass", 7.0), (4, "substrate", -0.5), (4, "biomass", 8.0)]
    replay(replayed, inputs=[(0, "feed", 15)], assays=assays)
    told.applied(0, 15)
    told.observe(4, 7.5, substrate=0)
    assert replayed.step(5) == told.step(5)


def test_a_query_keeps_its_reason_and_its_alarm_survives_a_worker(told, healthy):
    controller = told(40)
    receipt = controller.observe(40, 2 * healthy.assays[40])
    assert controller.queries(41) == {40: receipt.reason}
    [alarm] = pickle.loads(pickle.dumps(controller.step(40))).alarms
    assert (alarm.code, alarm.severity) == ("assay", "check")
