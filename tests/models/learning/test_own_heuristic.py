"""A user's heuristic, in the studies beside the bundled four."""

import pandas as pd
import pytest
from click.testing import CliRunner

import sdcore
from sdcore.cli import main
from sdcore.models.learning import heuristic, panel
from sdcore.models.learning.studies.lab import Lab
from sdcore.views.explore.model_panel import ModelPanel
from sdcore.views.explore.panel import Ask

# It comes first, and the others are in another order than the paper's.
MODEL = """
import "sdcore:learning/organisation.sd"
param haste = 0.1 in 0.05..0.2
param unused = 1 in 0..2
aux pace = haste / 2
component Oracle(first[Activity], sensitivity)
    param doubt = 0 in 0..0.5
    stock value[Activity]
        init first
        rate sensitivity * (1 - doubt) * (payoff_exponent - value)
dim Heuristic = oracle, myopic, regression, correlation, reinforcement
use rule[Heuristic]
    [oracle] = Oracle(first_share, pace)
    [regression] = Regression(first_share, credited_share, seen_payoff,
        adjustment_time, evaluation_period, least_target)
    [correlation] = Correlation(first_share, credited_share, seen_payoff,
        adjustment_time, lookup_horizon, sensitivity)
    [myopic] = Myopic(first_share, credited_share, seen_payoff,
        usual_payoff, myopic_adjustment_time)
    [reinforcement] = Reinforcement(first_share, credited_share, seen_payoff,
        forgetting_time, reinforcement_power)
"""


def reproduce(*arguments):
    return CliRunner().invoke(main, ["reproduce", "--runs", "30", *map(str, arguments)])


def test_each_heuristic_has_the_parameters_that_its_rule_reads():
    model = sdcore.parse(MODEL)
    assert heuristic.parameters(model, "oracle") == ["haste", "rule.doubt[oracle]"]
    assert heuristic.parameters(model, "myopic") == ["myopic_adjustment_time"]
    added = Lab(model=model).table_s7().keys() - Lab().table_s7().keys()
    assert added == {"haste", "rule.doubt[oracle]"}


def test_it_gets_every_table_and_figure_and_changes_nothing_for_the_others(tmp_path):
    (tmp_path / "own.sd").write_text(MODEL)
    assert reproduce("--model", tmp_path / "own.sd", "-o", tmp_path / "five").exit_code == 0
    assert reproduce("base", "monte-carlo", "-o", tmp_path / "four").exit_code == 0
    assert len(list((tmp_path / "five").glob("*.png"))) == 5
    for name in ("delays", "variants", "open_choices", "step_sizes", "draws", "regressions"):
        assert "oracle" in set(pd.read_csv(tmp_path / "five" / f"{name}.csv").heuristic)
    for name, index in (("table_s6", ["heuristic"]), ("table_s8", ["heuristic", "outcome"])):
        five, four = (
            pd.read_csv(tmp_path / folder / f"{name}.csv", index_col=index)
            for folder in ("five", "four")
        )
        pd.testing.assert_frame_equal(five.loc[four.index], four, rtol=1e-4)
        assert five.loc[["oracle"]].filter(like="published").isna().all(axis=None)


def test_a_heuristic_can_be_studied_alone(tmp_path):
    alone = MODEL.partition("dim Heuristic")[0] + (
        "dim Heuristic = oracle\nuse rule[Heuristic] = Oracle(first_share, pace)\n"
    )
    (tmp_path / "own.sd").write_text(alone)
    assert (
        reproduce("base", "delays", "--model", tmp_path / "own.sd", "-o", tmp_path).exit_code == 0
    )
    assert pd.read_csv(tmp_path / "base.csv").payoff.item() > 99


def test_another_kind_of_model_is_refused_before_any_work(tmp_path):
    (tmp_path / "other.sd").write_text("aux x = 1")
    result = reproduce("--model", tmp_path / "other.sd", "-o", tmp_path / "out")
    assert "organisation.sd" in result.output
    assert not (tmp_path / "out").exists()


def test_failed_runs_stop_the_study():
    model = sdcore.parse(MODEL.replace("(1 - doubt)", "sqrt(0.25 - doubt)"))
    lab = Lab(model=model)
    with (
        pytest.warns(RuntimeWarning, match="rule.value"),
        pytest.raises(sdcore.Error, match="biased"),
    ):
        lab.outcomes(30, lab.table_s7())


def test_the_page_draws_every_path():
    model = sdcore.parse(MODEL)
    assert heuristic.is_organisation(model.flat)
    ask = Ask(outputs=["share"], lines=panel.PATH.lines)
    (paths,) = ModelPanel(model, panel.presentation(model.flat, None), {}, {}).run(ask).series
    assert (len(paths.labels), paths.omitted) == (15, 0)
