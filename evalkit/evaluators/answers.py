"""Evaluators of what the agent said. They check an artifact's content too."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Errored, Score, Scored, verdict
from evalkit.evaluators.definitions import listed, spelt_out
from evalkit.evaluators.patterns import is_found, schema_errors
from evalkit.evaluators.values import difference, quote, unfenced

_NUMBER = re.compile(
    r"""(?<![A-Za-z\d.])(?P<minus>[-\u2212][$€£¥]?)?
    (?: (?P<commas>[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?)
      | (?P<decimal_comma>(?:\d{1,3}(?:\.\d{3})+,\d+|\d+,\d{1,2}|0,\d+)(?!,?\d))
      | (?P<plain>(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?) )""",
    re.VERBOSE,
)
# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
# Models write these in amounts and ids, where nobody can tell them from a space and a hyphen.
_NO_BREAK = re.compile("[\u00a0\u202f]")
_NO_BREAK_HYPHEN = "\u2011"
_THOUSANDS_GAP = re.compile(rf"(?<=\d){_NO_BREAK.pattern}(?=\d{{3}}(?!\d))")


class Content(NamedTuple):
    noun: str
    """How reasons name it."""
    text: str
    output: Any = None
    """The structured form, where the agent gave one."""
    expected: Any = None

    def data(self) -> Any:
        """ValueError if there is no output and the text is not JSON."""
        return jsontext.loads(unfenced(self.text)) if self.output is None else self.output


def _plain(text: str, ignore_case: bool = False) -> str:
    """The same for texts that differ only in line ends, where they may break, or accents' codes."""
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n")
    text = _NO_BREAK.sub(" ", text).replace(_NO_BREAK_HYPHEN, "-")
    return text.casefold() if ignore_case else text


def equals(options: Any, content: Content) -> Score:
    options = spelt_out(options, "value")
    wanted = options.get("value", content.expected)
    if isinstance(wanted, str):
        ignore_case = options.get("ignore_case", False)
        if _plain(content.text, ignore_case).strip() == _plain(wanted, ignore_case).strip():
            return verdict(True, f"{content.noun} is {quote(wanted)}")
        return verdict(
            False, f"expected {quote(wanted)}, but {content.noun} is {quote(content.text)}"
        )
    if not isinstance(wanted, dict | list) and content.text.strip() == jsontext.as_text(wanted):
        return verdict(True, f"{content.noun} is {quote(wanted)}")
    return _compare(wanted, content, exact=True)


def json_subset(options: Any, content: Content) -> Score:
    return _compare(content.expected if options is True else options, content, exact=False)


def _compare(wanted: Any, content: Content, *, exact: bool) -> Score:
    try:
        found = content.data()
    except ValueError:
        return verdict(
            False, f"expected {quote(wanted)}, but {content.noun} is {quote(content.text)}"
        )
    if differs := difference(wanted, found, exact=exact):
        return verdict(False, f"{content.noun} differs: {differs}")
    return verdict(True, f"{content.noun} {'is' if exact else 'holds'} {quote(wanted)}")


def _split(options: Json, key: str, text: str) -> tuple[list[str], list[str]]:
    """The phrases under `key` that the text holds, and those that it lacks."""
    ignore_case = options.get("ignore_case", False)
    text = _plain(text, ignore_case)
    held: list[str] = []
    lacking: list[str] = []
    for phrase in map(str, listed(options.get(key, []))):
        (held if _plain(phrase, ignore_case) in text else lacking).append(phrase)
    return held, lacking


def _quoted(phrases: list[str]) -> str:
    return ", ".join(map(quote, phrases))


def contains(options: Any, content: Content) -> Score:
    options = spelt_out(options, "all")
    held, lacking = _split(options, "all", content.text)
    chosen, others = _split(options, "any", content.text)
    gaps = [quote(phrase) for phrase in lacking]
    if others and not chosen:
        gaps.append(f"any of {_quoted(others)}")
    met = len(held) + bool(chosen)
    if not gaps:
        return verdict(True, f"{content.noun} contains {_quoted(held + chosen)}")
    reason = f"{content.noun} lacks {', '.join(gaps)}"
    if _split({"all": lacking, "ignore_case": True}, "all", content.text)[0]:
        reason += " (ignore_case would find more)"
    return Scored(met / (met + len(gaps)), False, f"{reason}: {quote(content.text)}")


def not_contains(options: Any, content: Content) -> Score:
    held, lacking = _split(spelt_out(options, "any"), "any", content.text)
    if held:
        return verdict(False, f"{content.noun} contains {_quoted(held)}")
    return verdict(True, f"{content.noun} does not contain {_quoted(lacking)}")


def regex(options: Any, content: Content) -> Score:
    patterns = listed(options)
    unmatched = [f"/{each}/" for each in patterns if not is_found(each, content.text)]
    if not unmatched:
        return verdict(True, f"{content.noun} matches {', '.join(f'/{p}/' for p in patterns)}")
    reason = f"{content.noun} does not match {', '.join(unmatched)}: {quote(content.text)}"
    return Scored(1 - len(unmatched) / len(patterns), False, reason)


def _numbers(text: str) -> list[Decimal]:
    """`1,234.5` and `1.234,5` are one number, `60%` is 60, and the dash in `3-5` is no minus."""
    found = []
    for match in _NUMBER.finditer(_plain(_THOUSANDS_GAP.sub("", text))):
        digits = match["plain"] or (match["commas"] or "").replace(",", "")
        digits = digits or match["decimal_comma"].replace(".", "").replace(",", ".")
        found.append(Decimal(f"-{digits}" if match["minus"] else digits))
    return found


def number(options: Any, content: Content) -> Score:
    options = spelt_out(options, "value")
    given = options.get("value", content.expected)
    match _numbers(jsontext.as_text(given)):
        case [wanted]:
            pass
        case _:
            return Errored(f"the case's expected is not one number: {quote(given)}")
    relative = abs(wanted) * Decimal(str(options.get("relative_tolerance", 0)))
    tolerance = max(Decimal(str(options.get("tolerance", 0))), relative)
    target = f"{wanted} ± {tolerance.normalize():f}" if tolerance else str(wanted)
    found = _numbers(content.text)
    if not found:
        return verdict(
            False, f"expected {target}, but {content.noun} has no number: {quote(content.text)}"
        )
    pick = options.get("pick", "last")
    candidates = {"last": found[-1:], "first": found[:1], "any": found}[pick]
    nearest = min(candidates, key=lambda each: abs(each - wanted))
    which = "nearest" if pick == "any" else pick
    reason = f"expected {target}; the {which} number in {content.noun} is {nearest:.30g}"
    return verdict(abs(nearest - wanted) <= tolerance, reason)


def json_schema(schema: Json, content: Content) -> Score:
    from jsonschema.exceptions import best_match  # Slow to import, and few cases need it.

    try:
        data = content.data()
    except ValueError:
        return verdict(False, f"{content.noun} is not JSON: {quote(content.text)}")
    error = best_match(schema_errors(schema, data))
    if error is None:
        return verdict(True, f"{content.noun} fits the schema")
    return verdict(False, f"{content.noun} breaks the schema at {error.json_path}: {error.message}")


def similarity(options: Any, content: Content) -> Score:
    """F1 over words, whatever their case and order."""
    options = spelt_out(options, "value")
    reference = jsontext.as_text(options.get("value", content.expected))
    wanted, found = (Counter(_WORD.findall(_plain(t, True))) for t in (reference, content.text))
    if not wanted:
        return Errored(f"there are no words to compare with in {quote(reference)}")
    score = 2 * (wanted & found).total() / (wanted.total() + found.total())
    threshold = options.get("threshold", 0.7)
    reason = f"the word overlap with {quote(reference)} is {score:.2f}; {threshold:g} passes"
    return Scored(score, score >= threshold, reason)


CHECKS: dict[str, Callable[[Any, Content], Score]] = {
    check.__name__: check
    for check in (
        equals,
        contains,
        not_contains,
        regex,
        number,
        json_schema,
        json_subset,
        similarity,
    )
}
