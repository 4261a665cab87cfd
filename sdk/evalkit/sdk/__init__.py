"""Run experiments from your own code, and send your agent's spans to evalkit.

Each name is loaded on first use, so that importing the SDK costs an application nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalkit.domain.errors import EvalkitError
    from evalkit.evaluators.custom import evaluator
    from evalkit.sdk import tracing
    from evalkit.sdk._comparisons import Comparison, GateResult, compare, gate
    from evalkit.sdk._experiments import (
        aevaluate_experiment,
        arun_experiment,
        evaluate_experiment,
        run_experiment,
    )
    from evalkit.sdk._feedback import asend_feedback, send_feedback
    from evalkit.sdk._results import ExperimentResult, Fixture, RunResult

__all__ = [
    "Comparison",
    "EvalkitError",
    "ExperimentResult",
    "Fixture",
    "GateResult",
    "RunResult",
    "aevaluate_experiment",
    "arun_experiment",
    "asend_feedback",
    "compare",
    "evaluate_experiment",
    "evaluator",
    "gate",
    "run_experiment",
    "send_feedback",
    "tracing",
]

_HOMES = {
    "Comparison": "evalkit.sdk._comparisons",
    "EvalkitError": "evalkit.domain.errors",
    "ExperimentResult": "evalkit.sdk._results",
    "Fixture": "evalkit.sdk._results",
    "GateResult": "evalkit.sdk._comparisons",
    "RunResult": "evalkit.sdk._results",
    "aevaluate_experiment": "evalkit.sdk._experiments",
    "arun_experiment": "evalkit.sdk._experiments",
    "compare": "evalkit.sdk._comparisons",
    "asend_feedback": "evalkit.sdk._feedback",
    "evaluate_experiment": "evalkit.sdk._experiments",
    "evaluator": "evalkit.evaluators.custom",
    "gate": "evalkit.sdk._comparisons",
    "run_experiment": "evalkit.sdk._experiments",
    "send_feedback": "evalkit.sdk._feedback",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "tracing":
            return import_module("evalkit.sdk.tracing")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return __all__
