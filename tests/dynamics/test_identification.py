import json

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from benchmarks.forecast_protocol import on_new_batches, rmse_and_coverage
from benchmarks.lab_plant import lab_batches
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.narx.fit import fit_narx
from fermpilot.dynamics.narx.structure import regressors
from fermpilot.simulation.plants import LYSOZYME

TIMES = [31.5, 36, 45]


@pytest.fixture
def so_far(new_batch):
    return new_batch.assign(biomass=new_batch.biomass.where(new_batch.time_h <= 30))


def test_forecasts_of_new_batches_are_close_and_their_intervals_hold(model):
    rmse, coverage = rmse_and_coverage(on_new_batches(model, LYSOZYME.batches(4, 32), 5, stride=6))
    assert rmse < 0.4  # four times the assay error, from only five batches
    assert 0.88 <= coverage <= 0.995
    assert model.assay_sd(20) == pytest.approx(LYSOZYME.assay_sd, rel=0.4)
    assert model.feed_effect_proven


def test_a_forecast_uses_nothing_later_and_does_not_depend_on_the_other_times_asked(either, new_batch, so_far):
    together = either.forecast(so_far, TIMES[::-1])
    assert list(together) == ["time_h", "biomass", "biomass_low", "biomass_high"]
    pd.testing.assert_frame_equal(together.iloc[[2]].reset_index(drop=True), either.forecast(so_far, 31.5))
    pd.testing.assert_frame_equal(either.forecast(new_batch, [30.5]), either.forecast(so_far, [30.5]))
    assert (together.biomass_high - together.biomass_low).is_monotonic_decreasing


def test_a_pulse_of_one_minute_delivers_its_whole_amount(model, so_far):
    def with_feeds(times, feeds):
        rows = pd.DataFrame({"batch": "B1", "time_h": times, "feed": feeds})
        return model.forecast(pd.concat([so_far[so_far.time_h <= 30], rows]), [36]).biomass[0]

    spread, pulse = with_feeds([31, 32], [40, 20]), with_feeds([31, 31.6, 31.6 + 1 / 60], [20, 1220, 20])
    assert pulse == pytest.approx(spread, abs=0.03)
    assert pulse > with_feeds([31], [20]) + 0.5


def test_other_units_give_the_same_model(model, batches, so_far):
    def convert(table):
        return table.assign(biomass=table.biomass * 1e7, feed=table.feed * 1e-4)

    other = fp.identify(convert(batches)).forecast(convert(so_far), TIMES).iloc[:, 1:] / 1e7
    assert other.to_numpy() == pytest.approx(model.forecast(so_far, TIMES).iloc[:, 1:].to_numpy(), rel=1e-3)


def test_mistyped_assays_are_named_and_do_not_move_the_model(model, batches, so_far):
    spoiled = batches.copy()
    spoiled.loc[(spoiled.batch == "B2") & (spoiled.time_h == 40), "biomass"] *= 10
    spoiled.loc[(spoiled.batch == "B4") & (spoiled.time_h == 24), "biomass"] /= 2
    robust = fp.identify(spoiled)
    [note] = [note for note in robust.notes if note.code == "suspect_assay"]
    assert "40 h in batch B2" in note
    assert "24 h in batch B4" in note
    assert robust.assay_sd(20) < 1.5 * model.assay_sd(20)
    assert not any(note.code == "suspect_assay" for note in model.notes)
    assert robust.forecast(so_far, TIMES).to_numpy() == pytest.approx(
        model.forecast(so_far, TIMES).to_numpy(), rel=0.01
    )


def test_one_shared_feed_profile_proves_nothing_until_the_proposed_run_is_added():
    alike = LYSOZYME.batches(5, 33, assay_every=4, excitation=0)
    unproven = fp.identify(alike)
    assert not unproven.feed_effect_proven
    assert any(note.code == "feed_effect_unknown" for note in unproven.notes)

    schedule = unproven.feed_trial((10, 55), max_move=10).schedule
    assert schedule.feed.between(10, 55).all()
    usual = unproven.summary.typical_inputs(schedule.time_h)[:, 0]
    assert (schedule.feed / usual).between(0.65, 1.35).all()
    assert schedule.feed.diff().abs().max() <= 10
    rng, feeds = np.random.default_rng(0), np.interp(LYSOZYME.times, schedule.time_h, schedule.feed)
    assays = LYSOZYME.run(feeds, *LYSOZYME.draw(rng))[:, 0] + 0.1 * rng.normal(size=len(feeds))
    run = pd.DataFrame({"batch": "trial", "time_h": LYSOZYME.times, "feed": feeds, "biomass": assays})
    run["biomass"] = run.biomass.where(run.time_h % 4 == 0)
    assert fp.identify(pd.concat([alike, run])).feed_effect_proven
    with pytest.raises(fp.InputError, match="55, must be under the highest, 10"):
        unproven.feed_trial((55, 10))


def test_a_feed_that_varies_but_does_nothing_is_not_proven():
    table = LYSOZYME.batches(5, 33, assay_every=4, excitation=0).assign(feed=LYSOZYME.batches(5, 34).feed)
    assert not fp.identify(table).feed_effect_proven


def test_a_helpful_signal_is_kept_and_a_useless_one_is_not():
    model = fp.identify(lab_batches(6, 40, 30), signals=["room_temperature", "probe"])
    assert model.measured == ("biomass", "probe")
    errors = {"with": [], "without": []}
    for _, batch in lab_batches(4, 41, 30).groupby("batch"):
        for key, known in (("with", batch), ("without", batch.drop(columns="probe"))):
            errors[key] += list(model.forecast(known, batch.time_h).biomass - batch.true.to_numpy())
    assert np.std(errors["with"]) < 0.7 * np.std(errors["without"])


def test_further_feeds_conditions_volume_and_substrate_are_all_used():
    training, test = (lab_batches(n, seed, 60, assay_error=0.01, further_inputs=True) for n, seed in ((6, 42), (8, 43)))
    full = fp.identify(training, inputs=["feed", "booster", "temperature"], substrate="glucose", volume="volume")
    rich, plain = (rmse_and_coverage(on_new_batches(each, test, 12, 3))[0] for each in (full, fp.identify(training)))
    assert rich < 0.9 * plain
    assert full.columns.conditions == ("temperature",)
    assert full.structure.parameters["inflow"][:, :2].mean(axis=0) == pytest.approx(0.001 / 2, rel=0.1)


def test_narx_lags_stay_within_a_batch_and_its_tangent_is_equation_10():
    batches = read_batches(LYSOZYME.batches(3, 30), Columns())
    points, increments, _ = regressors(batches[1], 1.0)
    outputs, feeds = batches[1].assays.values, batches[1].inputs[0].values
    assert points[1:] == pytest.approx(np.column_stack([outputs[1:-1], feeds[1:-1], feeds[:-2]]))
    assert points[0] == pytest.approx([outputs[0], feeds[0], feeds[0]])
    assert increments == pytest.approx(np.diff(outputs))
    for published in (False, True):
        narx, point = fit_narx(batches, published, tuned=False), np.array([20.0, 30.0, 25.0])
        A, B, constant = narx.polynomials(point[:1], point[1:])
        for near in (point, *(point + 1e-3 * np.eye(3))):
            tangent = -A[1] * near[0] + B @ near[1:] + constant
            assert near[0] + narx._increment(near)[0] == pytest.approx(tangent, abs=1e-6)
        _, measured, predicted = narx.one_step(batches[1])
        assert measured == pytest.approx(outputs[1:])
        assert predicted[5] == pytest.approx(outputs[5] + narx._increment(np.append(outputs[5], feeds[[5, 4]]))[0])


def test_a_saved_model_reloads_to_identical_forecasts_draws_and_report(either, so_far, tmp_path):
    loaded = fp.load_model(either.save(tmp_path / "model.json"))
    pd.testing.assert_frame_equal(loaded.forecast(so_far, TIMES), either.forecast(so_far, TIMES), check_exact=True)
    draws = [each.draw(np.random.default_rng(1)) for each in (either, loaded)]
    for draw in draws:
        draw.advance(20, [25.0])
    assert draws[0].biomass == draws[1].biomass
    assert loaded.report(tmp_path / "a.html").read_bytes() == either.report(tmp_path / "b.html").read_bytes()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], "recipe", "not a model"),
        (["format_version"], 3, "version 3"),
        (["format_version"], 1, "damaged"),
        (["structure"], "narx", "missing"),
        (["inflation", "biomass"], float("nan"), "inflation"),
        (["columns", "inputs"], ["feed", "air"], "damaged"),
        (["summary", "schedule"], [[1.0]], "one entry for each input"),
        (["fitted", "states"], ["biomass"], "a state is missing"),
        (["fitted", "reads", "biomass"], "gains[5]", "a reading has no state"),
        (["fitted", "spare"], 12, "no member"),
        (["fitted", "bumps"], [], "weights do not match"),
        (["fitted", "parameters", "step_h"], 1e-9, "do not belong together"),
        (["fitted", "parameters", "supply[99]"], 1.0, "unknown"),
        (["fitted", "members", 0, "parameters", "max_growth"], -1.0, "must be positive"),
    ],
)
def test_a_damaged_model_is_refused(model, path, value, message):
    data = part = json.loads(json.dumps(model.to_dict()))
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(fp.InputError, match=message):
        type(model).from_dict(data, "model.json")


def test_bad_forecast_requests_are_named(model, batches, so_far):
    for times, message in (([np.nan], "nan"), ([-1], "-1"), ("soon", "soon"), ([9000], "far beyond")):
        with pytest.raises(fp.InputError, match=message):
            model.forecast(so_far, times)
    with pytest.raises(fp.InputError, match="one batch at a time"):
        model.forecast(batches, TIMES)


def test_the_command_writes_a_model_a_report_and_a_trial_within_the_limits(cli, tmp_path, so_far):
    table = LYSOZYME.batches(3, 33, assay_every=6, excitation=0).replace({"B1": "<b>1"})
    table.rename(columns={"biomass": "biomass (g/L)"}).to_csv(tmp_path / "runs.csv", index=False)
    result = cli("identify", "runs.csv", "--feed-limits", 14, 45, "--json").json
    assert (result["batches"], result["feed_effect_proven"]) == (3, False)
    assert result["rmse"] < result["rmse_last_assay_held"]
    assert fp.read_table(result["feed_trial"]).feed.between(14, 45).all()
    assert "<b>1" not in (tmp_path / result["report"]).read_text(encoding="utf-8").rsplit("</head>")[-1]
    with pytest.raises(fp.InputError, match="in 'mg/L', but the model has it in 'g/L'"):
        fp.load_model(result["model"]).forecast(so_far.rename(columns={"biomass": "biomass (mg/L)"}), TIMES)
    assert cli("identify", "runs.csv", "--feed-limits", 5, 1).code == 2
