"""What the page shows for the learning model and for Q-learning."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from sdcore.errors import Error
from sdcore.ir.flat import Flat
from sdcore.models.learning import heuristic
from sdcore.models.learning.qlearning import PARAMETERS, QLearning
from sdcore.running.job import whole_number
from sdcore.views.explore.panel import (
    FAN_RUNS,
    LINES,
    Answer,
    Ask,
    Chart,
    Curves,
    Json,
    Presentation,
    Preset,
    Slider,
    exact_seed,
)

PAYOFF = Chart("payoff_percent", "Payoff", "Percent of what the best steady allocation earns")
DISTANCE = Chart("distance", "Distance travelled", "How far the allocation has moved in all")
PATH = Chart(
    "share",
    "Path of the allocation",
    "One run; a corner is all to one activity",
    triangle=True,
    lines=3 * LINES,
)
UNSEEN = Preset("Unseen delay", {"true_delay": 9})
STUDY = Presentation(
    "Learning under feedback delay",
    (
        PAYOFF,
        Chart("converged", "Converged", "The share of runs whose payoff is steady", fan=False),
        PATH,
        DISTANCE,
        Chart(
            "convergence_time",
            "Convergence time",
            "When the payoff became steady, if it is",
            zero="not converged",
        ),
        Chart("climbing_time", "Climbing time", "Time spent improving"),
    ),
    "An organisation divides its resources among three activities, and learns from the payoff by "
    "trial and error. Activity 1 may pay off late. If the organisation knows by how much, it "
    "still learns well; if it misjudges the delay, it wanders or settles on a poor allocation. "
    "A reconstruction of Rahmandad, Repenning and Sterman (2009).",
    (
        Preset("No delay", {}),
        UNSEEN,
        Preset("Known delay", {"true_delay": 9, "perceived_delay": 9}),
        Preset("Imagined delay", {"perceived_delay": 9}),
    ),
    opening=UNSEEN.values,
    show="mean",  # the result is about averages, and a single run often goes against it
    groups={
        "The delay": ["true_delay", "perceived_delay", "delay_order"],
        "The payoff": ["payoff_exponent", "linear_payoff", "payoff_noise", "perception_delay"],
        "Experimenting": [
            *("noise_correlation_time", "max_noise", "min_noise", "value_floor", "history_time"),
            *("min_improvement", "slope_inverse", "improvement_time", "relative_improvement"),
        ],
        "Ways of learning": [
            *("adjustment_time", "evaluation_period", "least_target", "lookup_horizon"),
            *("sensitivity", "myopic_adjustment_time", "forgetting_time", "reinforcement_power"),
        ],
    },
    glossary={
        "regression": "fits a model of the payoff, and moves towards its optimum",
        "correlation": "does more of what has lately varied with the payoff",
        "myopic": "moves towards whatever just did better than usual",
        "reinforcement": "strengthens activities by the payoff, and forgets",
    },
    shares=[f"payoff_exponent[{activity}]" for activity in (1, 2, 3)],
)
Q_LEARNING = Presentation(
    "Q-learning",
    (PAYOFF, DISTANCE, PATH),
    "A learner moves one unit of resource at a time among three activities, and remembers what "
    "each move from each place has earned. Press Run. You can pause, move a slider and continue: "
    "the change applies from that period, and what has been learned stays. A new grid size or "
    "delay starts a new run.",
    shares=["exponent_1", "exponent_2"],
)
PERIODS = 600  # of the published run


def presentation(flat: Flat, outputs: Sequence[str] | None) -> Presentation:
    """The study's, for a model of the study. The `outputs` replace its charts."""
    return _charting(STUDY if heuristic.is_organisation(flat) else Presentation(), outputs)


def _charting(whole: Presentation, outputs: Sequence[str] | None) -> Presentation:
    known = {chart.name: chart for chart in whole.charts}
    charts = [known.get(name, Chart(name)) for name in dict.fromkeys(outputs or ())]
    return replace(whole, charts=charts or whole.charts)


class QLearningPanel:
    """The page holds the history of a run, and each request plays it again from its seed."""

    def __init__(
        self,
        params: Mapping[str, float],
        seed: int,
        outputs: Sequence[str] | None = None,
        stop: float | str | None = None,
    ) -> None:
        self.defaults, self.seed = QLearning(params, seed=seed).params, exact_seed(seed)
        self.outputs = [chart.name for chart in Q_LEARNING.charts]
        if unknown := [name for name in outputs or () if name not in self.outputs]:
            choices = ", ".join(self.outputs)
            raise Error(f"Q-learning has no output '{unknown[0]}'. Choose from: {choices}.")
        self.presentation = _charting(Q_LEARNING, outputs)
        stop = int(stop) if isinstance(stop, float) and stop.is_integer() else stop
        self.periods = PERIODS if stop is None else whole_number("stop", stop, 1)

    def describe(self) -> Json:
        sliders = [
            Slider(name, self.defaults[name], p.low, p.high, p.step, doc=p.doc, restarts=p.fixed)
            for name, p in PARAMETERS.items()
        ]
        return asdict(self.presentation) | {
            "time_units": "period",
            "sliders": [asdict(slider) for slider in sliders],
            "outputs": self.outputs,
            "seed": self.seed,
            "runs": FAN_RUNS,
            "periods": self.periods,
            "settings": "py",
        }

    def run(self, ask: Ask) -> Answer:
        # The draws depend on the number of runs, so the fan's are made even if it is not shown.
        run = QLearning(self.defaults | dict(ask.values), runs=FAN_RUNS, seed=ask.seed)
        for time, values in ask.changes:
            run.advance(time)
            run.set(self.defaults | dict(values))
        run.advance(ask.until)
        results = run.results().isel(run=slice(None if ask.fan else 1))

        def curves(name: str) -> Curves:
            labels = results["Activity"].values.tolist() if name == PATH.name else [""]
            return Curves(np.atleast_3d(results[name].values).transpose(1, 2, 0), name, labels)

        series = [curves(name) if name in self.outputs else None for name in ask.outputs]
        return Answer(results["time"].values.astype(float), series)

    def settings(self, ask: Ask) -> str:
        """A script that prints the run on the page, which is the first of its runs."""
        first = self.defaults | dict(ask.values)
        lines = [
            "from sdcore.models.learning.qlearning import QLearning\n",
            f"run = QLearning({first!r}, runs={FAN_RUNS}, seed={ask.seed!r})",
        ]
        for time, values in ask.changes:
            lines += [f"run.advance({time!r})", f"run.set({self.defaults | dict(values)!r})"]
        lines += [
            f"run.advance({ask.until!r})\n",
            "results = run.results()",
            f"shown = results[{[PAYOFF.name, DISTANCE.name]!r}].isel(run=0, drop=True)",
            "print(shown.to_dataframe().to_string())\n",
        ]
        return "\n".join(lines)
