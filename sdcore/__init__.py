"""System dynamics from equation files, Vensim and Stella, compiled to native code."""

import importlib
import sys
import time
from typing import TYPE_CHECKING, Any

from sdcore.errors import Diagnostic, Error, ModelError, RunError, shortening

if TYPE_CHECKING:
    from sdcore.analysis.checks.finding import Finding
    from sdcore.analysis.dominance.phases import Phase, phases
    from sdcore.analysis.equilibrium import Equilibrium
    from sdcore.analysis.inspection import Entry, Tree
    from sdcore.analysis.loops import Loop
    from sdcore.comparing import crosscheck
    from sdcore.comparing.report import Crosscheck
    from sdcore.comparing.versions import diff
    from sdcore.comparing.versions.report import Diff
    from sdcore.experiments.fitting.calibration import calibrate
    from sdcore.experiments.fitting.policy import optimize
    from sdcore.experiments.fitting.result import Fit, Optimum
    from sdcore.experiments.inference import infer
    from sdcore.experiments.inference.draws import Draws, sample_prior
    from sdcore.experiments.inference.particles import Filtered, particle_filter
    from sdcore.experiments.inference.result import Inference
    from sdcore.experiments.sensitivity import sensitivity
    from sdcore.io.loading import read_results
    from sdcore.model import Model, example, load, parse
    from sdcore.publishing import publish
    from sdcore.running.function import Function
    from sdcore.running.job import Options
    from sdcore.running.scenarios import Scenario
    from sdcore.running.stepping import Simulation
    from sdcore.views import plots
    from sdcore.views.diagram import diagram, loop_diagram
    from sdcore.views.diagram.atlas import Diagram
    from sdcore.views.document import document
    from sdcore.views.publish.module import Bundle

__version__ = "0.2.0.dev0"
_IMPORTED = time.time_ns()
__all__ = [
    "Bundle",
    "Crosscheck",
    "Diagnostic",
    "Diagram",
    "Diff",
    "Draws",
    "Entry",
    "Equilibrium",
    "Error",
    "Filtered",
    "Finding",
    "Fit",
    "Function",
    "Inference",
    "Loop",
    "Model",
    "ModelError",
    "Optimum",
    "Options",
    "Phase",
    "RunError",
    "Scenario",
    "Simulation",
    "Tree",
    "calibrate",
    "crosscheck",
    "diagram",
    "diff",
    "document",
    "example",
    "infer",
    "load",
    "loop_diagram",
    "optimize",
    "parse",
    "particle_filter",
    "phases",
    "plots",
    "publish",
    "read_results",
    "sample_prior",
    "sensitivity",
]

# Each of these is imported on first use, so that nobody waits for a library that they do not need.
_HOMES = {
    "Finding": "analysis.checks.finding",
    "Phase": "analysis.dominance.phases",
    "phases": "analysis.dominance.phases",
    "Equilibrium": "analysis.equilibrium",
    "Entry": "analysis.inspection",
    "Tree": "analysis.inspection",
    "Loop": "analysis.loops",
    "crosscheck": "comparing",
    "Crosscheck": "comparing.report",
    "calibrate": "experiments.fitting.calibration",
    "optimize": "experiments.fitting.policy",
    "Fit": "experiments.fitting.result",
    "Optimum": "experiments.fitting.result",
    "infer": "experiments.inference",
    "sample_prior": "experiments.inference.draws",
    "Draws": "experiments.inference.draws",
    "particle_filter": "experiments.inference.particles",
    "Filtered": "experiments.inference.particles",
    "Inference": "experiments.inference.result",
    "sensitivity": "experiments.sensitivity",
    "read_results": "io.loading",
    "Model": "model",
    "example": "model",
    "load": "model",
    "parse": "model",
    "Function": "running.function",
    "Options": "running.job",
    "Scenario": "running.scenarios",
    "Simulation": "running.stepping",
    "diagram": "views.diagram",
    "document": "views.document",
    "publish": "publishing",
    "Bundle": "views.publish.module",
    "diff": "comparing.versions",
    "Diff": "comparing.versions.report",
    "loop_diagram": "views.diagram",
    "Diagram": "views.diagram.atlas",
}

sys.excepthook = shortening(sys.excepthook)

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> Any:
        from sdcore.support.interface import fetch

        if name == "plots":
            return importlib.import_module("sdcore.views.plots")
        if name not in _HOMES:
            raise AttributeError(f"module 'sdcore' has no attribute '{name}'")
        return fetch(_HOMES[name], name)


def __dir__() -> list[str]:
    return __all__
