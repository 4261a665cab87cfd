"""Users' own evaluators: Python functions, and endpoints of the Custom Evaluator API."""

import asyncio
import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsFloat, overload

import msgspec

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.names import check_choice, check_name
from evalkit.domain.scores import Errored, Missing, Score, Scored, Skipped
from evalkit.domain.shapes import (
    DIALECT,
    FLAG,
    FRACTION,
    NULL,
    TEXT,
    dotted,
    either,
    problems,
    record,
)
from evalkit.evaluators.definitions import DEFINITIONS
from evalkit.evaluators.endpoint import Endpoint
from evalkit.evaluators.subject import Case, Run

_REPLY = record(
    closed=False,
    score=either(FRACTION, NULL),
    passed=either(FLAG, NULL),
    reason=either(TEXT, NULL),
    skipped=either(TEXT, NULL),
)


class Request(msgspec.Struct):
    evaluator: str
    case: Case
    run: Run


_read_request = msgspec.json.Decoder(Request).decode


def custom_evaluator_schema() -> Json:
    _, parts = msgspec.json.schema_components([Request])
    reply = _REPLY | {"anyOf": [{"required": [key]} for key in ("score", "passed", "skipped")]}
    return {
        "$schema": DIALECT,
        "title": "Custom Evaluator API",
        "description": "evalkit POSTs a Request, with any key in x-api-key, and reads a Reply.",
        "$ref": "#/$defs/Request",
        "$defs": parts | {"Reply": reply},
    }


class _Withheld(BaseException):
    """No `Exception`, which the function might catch and turn into a verdict."""


class _RunWithGap(Run):
    def __getattribute__(self, name: str) -> Any:
        if name == "trajectory":
            raise _Withheld
        return super().__getattribute__(name)


@dataclass(frozen=True)
class PythonEvaluator:
    """What `@evaluator` makes. It can still be called as the function."""

    name: str
    function: Callable[..., Any]
    needs: frozenset[str] = frozenset()

    def __call__(self, case: Case, run: Run) -> Any:
        return self.function(case, run)

    async def evaluate(self, case: Case, run: Run, threshold: float | None, gap: str = "") -> Score:
        """With a `gap` in the evidence, a function that asks for the trajectory is stopped."""
        # A copy through JSON: the payload that a remote evaluator gets, and safe to change.
        request = _read_request(jsontext.dumps(Request(self.name, case, run)))
        if gap:
            request.run = _RunWithGap(*msgspec.structs.astuple(request.run))
        try:
            if inspect.iscoroutinefunction(self.function):
                result = self.function(request.case, request.run)
            else:
                result = await asyncio.to_thread(self._call_in_thread, request)
            if inspect.isawaitable(result):
                result = await result
        except _Withheld:
            return Missing(gap)
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{frame.filename}:{frame.lineno}"
            return Errored(f"{self.name} raised {type(error).__name__}: {error} ({place})")
        return _read_result(self.name, result, threshold)

    def _call_in_thread(self, request: Request) -> Any:
        try:
            return self.function(request.case, request.run)
        except StopIteration as error:
            # A future cannot carry this one, so whoever awaits it would wait for ever.
            raise RuntimeError("StopIteration: next() found no item") from error


@overload
def evaluator(function: Callable[..., Any], /) -> PythonEvaluator: ...
@overload
def evaluator(
    *, name: str | None = None, needs: Iterable[str] = ()
) -> Callable[[Callable[..., Any]], PythonEvaluator]: ...
def evaluator(
    function: Any = None, /, *, name: str | None = None, needs: Iterable[str] = ()
) -> Any:
    """Make `function(case, run)`, sync or async, an evaluator that cases select under `custom`.

    It returns a boolean, a score from 0 to 1, `{"score", "passed", "reason"}` or
    `{"skipped": reason}`. With `needs=["trajectory"]` or `["artifacts"]` it is called only when
    they are there.
    """
    needed = frozenset([needs] if isinstance(needs, str) else needs)
    for need in needed:
        check_choice(need, ("trajectory", "artifacts"), "need")

    def decorate(function: Callable[..., Any]) -> PythonEvaluator:
        if not callable(function):
            raise Invalid(f'write @evaluator(name="{function}")')
        chosen = check_name(name or getattr(function, "__name__", ""), "evaluator")
        if chosen.partition(".")[0] in DEFINITIONS:
            raise Invalid(f'"{chosen}" is the name of a built-in evaluator; choose another')
        try:
            inspect.signature(function).bind("case", "run")
        except TypeError:
            raise Invalid(f'evaluator "{chosen}" must take two arguments: (case, run)') from None
        return PythonEvaluator(chosen, function, needed)

    return decorate if function is None else decorate(function)


@dataclass
class RemoteEvaluator:
    name: str
    url: str
    api_key: str | None = field(default=None, repr=False)
    needs: frozenset[str] = frozenset()
    _endpoint: Endpoint | None = field(default=None, init=False, repr=False)

    async def evaluate(self, case: Case, run: Run, threshold: float | None) -> Score:
        if self._endpoint is None:
            headers = {"x-api-key": self.api_key.strip()} if self.api_key else {}
            self._endpoint = Endpoint(self.name, self.url, headers, concurrency=8, timeout=120)
        try:
            reply = await self._endpoint.post(jsontext.dumps(Request(self.name, case, run)))
        except Unavailable as error:
            return Errored(str(error))
        if reply.status >= 300:
            return Errored(f"{self.name} {reply}", reply.text)
        try:
            return _read_result(self.name, jsontext.loads(reply.text), threshold)
        except ValueError:
            return Errored(f"{self.name} did not answer with JSON", reply.text)

    async def aclose(self) -> None:
        if self._endpoint:
            await self._endpoint.aclose()
            self._endpoint = None


def _plain(value: Any) -> Any:
    """NumPy's scalars and Decimal as Python's own booleans and numbers."""
    if getattr(value, "shape", None) == ():
        return value.item()
    is_foreign = isinstance(value, SupportsFloat) and not isinstance(value, int | float)
    return float(value) if is_foreign and not hasattr(value, "shape") else value


def _read_result(name: str, result: Any, threshold: float | None) -> Score:
    if isinstance(result, Mapping):
        reply = {key: _plain(value) for key, value in result.items() if value is not None}
        if not reply.get("skipped"):  # A typed reply holds "" or false when it is not skipped.
            reply.pop("skipped", None)
    else:
        reply = {} if result is None else {"score": _plain(result)}
    if isinstance(reply.get("score"), bool):
        reply = {"passed": reply["score"]} | reply | {"score": float(reply["score"])}
    for path, message in problems(_REPLY, reply):
        return Errored(f"{name} returned a bad {dotted(path)}: {message}", repr(result))
    if "skipped" in reply:
        return Skipped(reply["skipped"])
    if not reply.keys() & {"score", "passed"}:
        return Errored(f"{name} returned no score", repr(result))
    score = float(reply.get("score", reply.get("passed", 0)))
    if "passed" in reply:
        passed, reason = reply["passed"], f"{name} {'passed' if reply['passed'] else 'failed'} it"
    else:
        threshold = 0.5 if threshold is None else threshold
        passed, reason = score >= threshold, f"{name} gave {score:g}; {threshold:g} passes"
    return Scored(score, passed, reply.get("reason") or reason)
