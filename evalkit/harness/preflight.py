"""Refuses cases that a harness could not take, before any is started."""

from collections.abc import Sequence

from evalkit.datasets.inputs import input_faults
from evalkit.domain.cases import Case
from evalkit.domain.errors import Conflict, Invalid
from evalkit.harness.contract import Capabilities

_SHOWN = 10


def code_driven(ref: str) -> Conflict:
    return Conflict(
        f'agent "{ref}" is code-driven, so it has no Harness API; run it from your own code with '
        "run_experiment in evalkit.sdk, or give it a --harness-url with `evalkit agents edit`"
    )


def check_cases(
    ref: str, capabilities: Capabilities, cases: Sequence[Case], model: str | None
) -> None:
    accepts, schema = capabilities.accepts, capabilities.input_schema
    if model and not accepts["model"]:
        raise Invalid(
            f'the harness of "{ref}" does not declare accepts.model, so it would ignore the model'
        )
    faults = []
    if not (accepts["files"] or accepts["file_urls"]):
        lacking = "it has fixtures, and the harness accepts neither files nor file_urls"
        faults += [f"{case.id}: {lacking}" for case in cases if case.fixtures]
    if schema is not None:
        faults += [f"{id}: {message}" for id, _, message in input_faults(schema, cases)]
    if faults:
        more = [f"and {len(faults) - _SHOWN:,} more"] if len(faults) > _SHOWN else []
        lines = [f'"{ref}" cannot take these cases, so none was run:', *faults[:_SHOWN], *more]
        raise Invalid("\n  ".join(lines))
