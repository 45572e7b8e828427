from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.files.source import parse_factor, study_for_runs
from fermpilot.recipe.runs.roles import UnclearRoles, column_roles, guess_study

ITURIN = files("fermpilot.data") / "iturin"
NOISE = np.random.default_rng(0).normal(size=(13, 4)).round(3)


def composite():
    """A central composite design in two factors, with five centre runs."""
    a = [-1, -1, 1, 1, 0, 0, 0, 0, 0, 1.41, -1.41, 0, 0]
    b = [-1, 1, -1, 1, 0, 0, 0, 0, 0, 0, 0, 1.41, -1.41]
    return pd.DataFrame({"a": a, "b": b, "made": 10 + NOISE[:, 0]})


def with_column(position, name, values):
    table = composite()
    table.insert(position, name, values)
    return table


def shape(study):
    return study.space.names, [response.name for response in study.responses]


@pytest.mark.parametrize("name", ["design_runs.csv", "design_runs_as_typed.csv"])
def test_iturin_tables(name):
    study = guess_study(str(ITURIN / name))
    assert [factor.bounds for factor in study.factors] == [(50, 185), (200, 380), (50, 185)]
    assert study.response().name.lower() == "titer"


@pytest.mark.parametrize(
    ("position", "name", "values"),
    [
        (0, "Run", range(13, 0, -1)),
        (0, "Versuch", range(1, 14)),
        (0, "day of inoculation", ["2024-03-01"] * 6 + ["2024-03-08"] * 7),
        (0, "bottle", [f"B{i}" for i in range(13)]),
        (2, "temperature", 30),
        (2, "pipette a stock (mL)", 5 + NOISE[:, 1]),
        (2, "mol weight", 3000 + 100 * NOISE[:, 1]),
        (2, "Replicate", [1, 2] * 6 + [1]),
        (3, "Block", [1] * 7 + [2] * 6),
        (3, "harvest date", [45352] * 6 + [45359] * 7),
        (3, "made_sd", np.abs(NOISE[:, 1])),
        (3, "made_n", [2, 3] * 6 + [3]),
        (3, "SD", np.abs(NOISE[:, 1])),
        (3, "made_high", 12 + NOISE[:, 0]),
        (3, "Exclude", 0),
        (3, "who says", ["foamed"] + [None] * 12),
    ],
)
def test_columns_that_are_neither_factor_nor_response(position, name, values):
    assert shape(guess_study(with_column(position, name, values))) == (["a", "b"], ["made"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("date_syrup_pct", [10, 20, 30] * 4 + [20]),
        ("Se", [0.1, 0.2, 0.3] * 4 + [0.2]),
        ("N", [1, 2, 3] * 4 + [2]),
        ("OD", [0.3, 1.2] * 6 + [0.7]),
        ("glucose", np.random.default_rng(1).permutation(13) * 2.5),
    ],
)
def test_factors_that_resemble_something_else(name, values):
    assert guess_study(with_column(2, name, values)).space.names == ["a", "b", name]


def test_replicates_side_by_side_are_not_factors():
    table = composite().drop(columns="made").iloc[[0, 1, 2, 3, 4, 9, 10]]
    table[["prot_1", "prot_2", "prot_3"]] = NOISE[:7, :3]
    assert shape(guess_study(table)) == (["a", "b"], ["prot_3"])


def test_coded_columns_give_way_to_the_real_amounts():
    table = with_column(2, "glucose", 20 + 5 * composite()["a"])
    assert guess_study(table).space.names == ["b", "glucose"]


def test_words_after_the_response_are_categories_too():
    assert guess_study(with_column(3, "baffled", [True, False] * 6 + [True])).factors[2].categories == ("True", "False")


def test_a_table_of_levels_keeps_its_first_column():
    table = pd.DataFrame({"A": range(1, 8), "B": [2, 4, 6, 1, 3, 5, 7], "y": NOISE[:7, 0]})
    assert guess_study(table).space.names == ["A", "B"]


def test_named_response_wherever_it_stands():
    table = composite().assign(other=NOISE[:, 1])
    study = guess_study(table, "MADE", minimise=True)
    assert (shape(study), study.response().goal) == ((["a", "b"], ["made"]), "min")
    assert shape(guess_study(table[["made", "a", "b"]], "made")) == (["a", "b"], ["made"])
    with pytest.raises(fp.InputError, match="'titre'"):
        guess_study(table, "titre")


def test_an_unfilled_sheet_does_not_make_a_factor_the_response():
    with pytest.raises(fp.InputError, match="no results yet"):
        guess_study(composite().assign(made=np.nan))


def test_equal_results_stay_the_response_but_a_constant_setting_does_not():
    assert guess_study(composite().assign(made=5.0)).response().name == "made"
    assert guess_study(composite().rename(columns={"made": "titer"}).assign(rpm=200)).response().name == "titer"


def test_kinds_of_factor():
    table = pd.DataFrame(
        {
            "source": ["urea", "Urea", "peptone", "peptone"] * 2,
            "strain": [1, 2, 3, 1, 2, 3, 1, 2],
            "baffled": [0, 1] * 4,
            "T": [25, 25, 25, 30, 30, 30, 25, 30],
            "IPTG": [0.01, 0.1, 1, 1, 0.1, 0.01, 1, 0.1],
            "y": NOISE[:8, 0],
        }
    )
    assert guess_study(table).factors == (
        fp.Factor("source", categories=["urea", "peptone"]),
        fp.Factor("strain", categories=["1", "2", "3"]),
        fp.Factor("baffled", 0, 1, step=1),
        fp.Factor("T", 25, 30),
        fp.Factor("IPTG", 0.01, 1, log=True),
    )


def test_a_setting_that_changes_only_between_rounds_is_shared():
    table = with_column(0, "T", [28] * 7 + [32] * 6).assign(round=[1] * 7 + [2] * 6)
    assert guess_study(table).space.shared.tolist() == [True, False, False]


@pytest.mark.parametrize("order", [["p", "q", "r", "pH"], ["p", "pH", "q", "r"]])
def test_a_mixture_is_recognised_through_its_rounding(order):
    parts = (100 * np.random.default_rng(0).dirichlet([2, 2, 2], 13)).round(1)
    table = pd.DataFrame(parts, columns=["p", "q", "r"]).assign(pH=[6, 6.5, 7] * 4 + [6])[order].assign(y=NOISE[:, 0])
    assert guess_study(table).limits == (fp.Limit({"p": 1, "q": 1, "r": 1}, 100, 100),)
    assert guess_study(composite()).limits == ()


def test_neither_a_control_nor_an_excluded_row_stretches_the_ranges():
    table = composite().assign(note="", exclude="")
    table.loc[4, ["a", "b", "note"]] = [-9, -9, "Control"]
    table.loc[5, ["a", "exclude"]] = [99, "typo"]
    study = guess_study(table)
    assert (study.factors[0].bounds, study.control) == ((-1.41, 1.41), {"a": -9, "b": -9})


def test_roles_can_be_corrected_and_read_back():
    table = with_column(2, "lid", [1, 2, 3] * 4 + [1]).assign(cost=NOISE[:, 1])
    roles = {"a": "factor", "b": "ignore", "lid": "category", "made": "maximise", "cost": "minimise"}
    shown = column_roles(guess_study(table, roles=roles), table)
    assert dict(zip(shown["column"], shown["role"], strict=True)) == roles
    with pytest.raises(fp.InputError, match="'output'"):
        guess_study(table, roles={"made": "output"})


def test_response_option_picks_one_goal_of_a_study_file(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        '[factors]\na = {low=0, high=1}\n[responses]\ntiter = {}\npH = {goal="max", low=4}\ncost = {goal="min"}'
    )
    study = study_for_runs("unread.csv", path, "COST")
    assert [(each.name, each.goal) for each in study.responses] == [("cost", "min"), ("pH", "within")]


def test_factor_shorthand():
    assert parse_factor("Asn (mg/L)=50:185:5") == fp.Factor("Asn", 50, 185, "mg/L", 5)
    assert parse_factor("IPTG = 0.01:1:log") == fp.Factor("IPTG", 0.01, 1, log=True)
    assert parse_factor("source=urea, peptone") == fp.Factor("source", categories=["urea", "peptone"])
    for text in ["Asn", "Asn=5", "=1:2", "Asn=1:x", "Asn=1:2:3:4", "Asn=0,5:1,5"]:
        with pytest.raises(fp.InputError, match=text):
            parse_factor(text)


def scattered(count=16, **results):
    """Two settings that keep to no levels, then each of `results` as a function of their dome."""
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.uniform(0, 10, (count, 2)).round(1), columns=["Zucker", "Hefe"])
    dome = 100 - (table["Zucker"] - 6) ** 2 - (table["Hefe"] - 4) ** 2
    return table.assign(**{name: make(dome + rng.normal(0, 1, count)).round(2) for name, make in results.items()})


@pytest.mark.parametrize(
    "table",
    [
        scattered(Lipase=abs),
        scattered(Fläche=lambda y: 31 * y, Lipase=abs).iloc[:, [2, 0, 1, 3]],
        scattered(Fläche=lambda y: 31 * y, Lipase=abs),
        scattered(Lipase=abs).assign(Versuch=np.random.default_rng(0).permutation(16) + 1),
        scattered(Lipase=abs).assign(Platte=[1, 2] * 8, Bemerkung=["gut", "Schaum"] * 8),
        pd.concat([scattered(5)] * 3, ignore_index=True).assign(
            Trübung=np.tile([3, 1, 4, 9, 6], 3) + np.arange(15) / 50, Lipase=np.arange(15) ** 2
        ),
    ],
)
def test_values_tell_results_and_labels_from_settings_whatever_their_names(table):
    assert shape(guess_study(table)) == (["Zucker", "Hefe"], ["Lipase"])


def test_a_response_is_found_before_the_factors():
    assert shape(guess_study(composite()[["made", "a", "b"]])) == (["a", "b"], ["made"])
    assert shape(guess_study(scattered(产量=abs).iloc[:, ::-1])) == (["Hefe", "Zucker"], ["产量"])


def test_fitted_values_and_point_types_are_known_by_their_values():
    table = with_column(0, "Art", ["Ecke"] * 4 + ["Mitte"] * 5 + ["Stern"] * 4)
    table["made"] += 3 * table["a"]
    table["Modell"] = np.polyval(np.polyfit(table["a"] + table["b"] / 9, table["made"], 1), table["a"] + table["b"] / 9)
    assert shape(guess_study(table)) == (["a", "b"], ["made"])


@pytest.mark.parametrize(
    ("table", "option", "settled"),
    [
        (scattered(titer=abs, pH=lambda y: y % 3), "could be titer or pH", {"response": "pH"}),
        (scattered(pH=lambda y: y / 15).assign(y=np.arange(16) ** 2), '--ignore "pH"', {"roles": {"pH": "ignore"}}),
        (with_column(2, "day", [3, 5, 7] * 4 + [5]), '--factor "day"', {"roles": {"day": "factor"}}),
        (with_column(2, "shaker", [150, 250] * 6 + [200]), '--block "shaker"', {"roles": {"shaker": "factor"}}),
    ],
)
def test_split_evidence_stops_the_guess(table, option, settled):
    with pytest.raises(UnclearRoles, match=option):
        guess_study(table)
    assert guess_study(table, **settled).space.names[:2] == list(table)[:2]


def test_a_design_with_no_results_is_not_optimised():
    with pytest.raises(fp.InputError, match="no column of results"):
        guess_study(pd.DataFrame([(a, b, c) for a in (1, 5) for b in (1, 5) for c in (1, 5)], columns=list("abc")))


@pytest.mark.parametrize("name", ["plate", "Day", "operator", "Datum"])
def test_what_groups_the_runs_is_a_block_unless_the_user_says_otherwise(name):
    table = with_column(
        0, name, ["2024-03-01", "2024-03-08"] * 6 + ["2024-03-01"] if name == "Datum" else [1, 2] * 6 + [1]
    )
    for role in ("block", "ignore", "category"):
        assert column_roles(guess_study(table, roles={name: role}), table)["role"][0] == role
    assert column_roles(guess_study(table), table)["role"][0] == "block"


def test_a_first_column_that_the_others_explain_may_be_the_response():
    with pytest.raises(UnclearRoles, match="could be Lipase or Hefe"):
        guess_study(scattered(Lipase=abs).iloc[:, [2, 0, 1]])


def amounts(count=14):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({name: rng.choice(levels, count) for name, levels in AMOUNTS.items()})
    return table, 50 + rng.normal(0, 5, count).round(2)


AMOUNTS = {"glucose": [10.0, 20, 30, 40], "yeast": [2.0, 4, 8], "peptone": [0.0, 3, 5]}


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("C/N", "glucose / yeast"),
        ("CN", "0.4 * glucose / (0.1 * yeast + 0.14 * peptone)"),
        ("nitrogen", "yeast + peptone"),
        ("load", "glucose * yeast"),
    ],
)
def test_a_column_that_was_worked_out_is_asked_about(name, formula):
    table, titer = amounts()
    table = table.assign(**{name: table.eval(formula).round(1)}, titer=titer)
    with pytest.raises(UnclearRoles, match=f'add --ignore "{name}"\\.'):
        guess_study(table)
    assert guess_study(table, roles={name: "factor"}).space.names == [*AMOUNTS, name]


@pytest.mark.parametrize("groups", [np.repeat([1, 2], 7), np.resize([1, 2, 3], 14)])
def test_numbered_groups_under_an_unknown_name_are_asked_about(groups):
    table, titer = amounts()
    with pytest.raises(UnclearRoles, match='--block "Serie"'):
        guess_study(table.assign(Serie=groups, titer=titer))
    assert guess_study(table.assign(NaCl=groups, titer=titer)).space.names == [*AMOUNTS, "NaCl"]


def test_a_column_named_y_is_not_dropped_for_its_name():
    x, y, titer = np.random.default_rng(0).random((3, 14)).round(3)
    assert shape(guess_study(pd.DataFrame({"x": x, "y": y, "titer": titer}))) == (["x", "y"], ["titer"])
    with pytest.raises(UnclearRoles, match="y may be no factor"):
        guess_study(pd.DataFrame({"a": x, "y": y, "titer": titer}))


@pytest.mark.parametrize("columns", [["Exp"], ["titer", "OD"], ["titer_1", "titer_2"]])
def test_an_infinite_result_is_named_by_its_cell(columns):
    table, titer = amounts()
    table = table.assign(**dict.fromkeys(columns, titer))
    table.loc[3, columns[0]] = np.inf
    with pytest.raises(fp.InputError, match=f"row 4, column {columns[0]}"):
        guess_study(table)


def test_spellings_of_one_category_are_not_taken_for_several():
    words = ["urée", "soy meal", "ure\u0301e", "Soy  meal.", "ＵＲÉＥ", "soy meal"]
    table = pd.DataFrame({"source": words, "titer": [1.1, 5.2, 1.3, 5.0, 0.9, 5.6]})
    study = guess_study(table)
    assert study.factors[0].categories == ("urée", "soy meal")
    assert study.space.to_points(table).ravel().tolist() == [0, 1] * 3
