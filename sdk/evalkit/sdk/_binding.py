"""Between a task's signature and return value, and a run."""

import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

import msgspec

from evalkit.domain import jsontext
from evalkit.domain.atif import read_atif
from evalkit.domain.defaults import MAX_SESSION_ID
from evalkit.domain.errors import Invalid
from evalkit.domain.names import suggestion
from evalkit.domain.runs import Run
from evalkit.sdk._results import RunResult

NAMES = ("input", "files", "model", "metadata")

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Task:
    """A user's function, whose parameters bind by name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise Invalid(f"task must be a function, not a {type(function).__name__}")
        self._function = function
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
            type(function).__call__
        )
        parameters = list(inspect.signature(function).parameters.values())
        named = [each for each in parameters if each.kind not in _VARIADIC]
        strangers = [p for p in named if p.name not in NAMES and p.default is Parameter.empty]
        self._positional: list[str] = []
        self._keywords: dict[str, str] = {}
        if len(strangers) <= 1 and not any(each.name in NAMES for each in named):
            # Its one parameter is the input. A wrapper's *args stands for that parameter.
            for only in (strangers or parameters)[:1]:
                self._bind(only, "input")
        elif strangers:
            name = strangers[0].name
            mend = suggestion(name, NAMES) or "; rename it or give it a default"
            raise Invalid(f'the task\'s parameter "{name}" is none of {", ".join(NAMES)}{mend}')
        else:
            for each in parameters:
                if each.name in NAMES or each.kind is Parameter.VAR_KEYWORD:
                    self._bind(each, each.name)

    def _bind(self, parameter: Parameter, name: str) -> None:
        if parameter.kind is Parameter.VAR_KEYWORD:
            self._keywords |= {each: each for each in NAMES if not self.takes(each)}
        elif parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            self._positional.append(name)
        else:
            self._keywords[parameter.name] = name

    def takes(self, name: str) -> bool:
        return name in self._positional or name in self._keywords.values()

    def __call__(self, values: Mapping[str, Any]) -> Any:
        keywords = {parameter: values[name] for parameter, name in self._keywords.items()}
        return self._function(*(values[name] for name in self._positional), **keywords)


def take_result(run: Run, returned: Any) -> None:
    """A string is the answer and any other value the output. Raises `Invalid`."""
    result = returned if isinstance(returned, RunResult) else RunResult(output=returned)
    answer, output = _plain(result.answer, "answer"), _plain(result.output, "result")
    if isinstance(output, str) and result is not returned:
        answer, output = output, None
    run.answer, run.output = None if answer is None else jsontext.as_text(answer), output
    run.model = str(result.model) if result.model else run.model
    session_id = "" if result.session_id is None else str(result.session_id)
    if len(session_id) > MAX_SESSION_ID:
        raise Invalid(f"the task's session_id has more than {MAX_SESSION_ID} characters")
    if session_id:
        run.spans_from_elsewhere = True
        run.session_ids = list(dict.fromkeys([*run.session_ids, session_id]))
    if result.trajectory is not None:
        run.traced = False
        try:
            run.trajectory = read_atif(_plain(result.trajectory, "trajectory"))
        except Invalid as error:
            run.missing_evidence = str(error)


def _plain(value: Any, noun: str) -> Any:
    """A copy as JSON holds it, so that what is scored is what is stored."""
    if isinstance(value, bytes):  # As a subprocess gives it; JSON would hold it as base64.
        return value.decode(errors="replace")
    try:
        return jsontext.loads(jsontext.dumps(msgspec.to_builtins(value, enc_hook=_convert)))
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(
            f"the task's {noun} cannot be stored ({error}); return a string, a dict or a RunResult"
        ) from None


def _convert(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")
