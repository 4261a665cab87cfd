"""The terms by which a run is found: its words, and a label for each filter that it passes."""

import re
import unicodedata
from typing import Any, NamedTuple

import regex

from evalkit.collector.queries.listed import Listed
from evalkit.collector.sessions.summary import decode_breakdown
from evalkit.domain import run_marks
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_choice, stored_id
from evalkit.domain.scores import OUTCOMES

MAX_WORDS = 20
MAX_SEARCH = 500

_ASCII_SPACES = bytes(c if chr(c).isalnum() else 32 for c in range(128)).lower().ljust(256)
# With the vowel points of Hebrew and Arabic, which people rarely type, and variation selectors.
_ACCENTS = re.compile(r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\ufe00-\ufe0f]")
# These scripts have no spaces between words, or join particles to them.
_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{M}\p{N}]]"
)
_PIECES = regex.compile(
    rf"({_UNSPACED}+)|([[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+|\p{{So}})", regex.VERSION1
)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i"))


def words_in(text: str) -> list[str]:
    """Without case or accents. In unspaced scripts every character begins a word of three."""
    if text.isascii():
        return text.encode().translate(_ASCII_SPACES).decode().split()
    words: list[str] = []
    for unspaced, word in _PIECES.findall(_folded(text)):
        words += [word] if word else [unspaced[i : i + 3] for i in range(len(unspaced))]
    return words


def words_of(run: Listed) -> set[str]:
    return {*words_in(run.question), *words_in(run.answer)}


def labels_of(run: Listed) -> set[str]:
    breakdown = decode_breakdown(run.breakdown)
    labels = {
        f"source={run.source}",
        "status=error" if run.failed else "status=ok",
        f"score={run.outcome or 'none'}",
        "feedback=any" if run.ratings else "feedback=none",
        *[f"tool={name}" for name in breakdown.tools],
        *[f"model={name}" for name in breakdown.models],
    }
    if run.tool_errors:
        labels.add("status=tool_error")
    if run.user is not None:
        labels.add(f"user={run.user}")
    if run.experiment_id:
        labels.add(f"experiment_id={run.experiment_id}")
    for rating in run.ratings:
        labels.add(f"feedback={leaning(rating)}")
    for rule, evaluator, verdict in run.verdicts:
        for name in filter(None, (rule, evaluator)):
            labels |= {f"evaluator={name}", f"{verdict.outcome}={name}"}
    return labels


def leaning(rating: float | None) -> str:
    if rating is None or rating == 0.5:
        return "any"
    return "positive" if rating > 0.5 else "negative"


_CHOICES = {
    "source": (run_marks.APP, run_marks.EVAL),
    "status": ("ok", "error", "tool_error"),
    "score": (*OUTCOMES, "none"),
    "feedback": ("positive", "negative", "any", "none"),
}


class Search(NamedTuple):
    labels: set[str]
    beginnings: set[str]
    """Each must begin one of the run's words."""

    @classmethod
    def of(cls, request: Any) -> "Search":
        names = (*_CHOICES, "user", "tool", "model", "experiment_id", "evaluator")
        given = {name: value for name in names if (value := getattr(request, name))}
        for name in given.keys() & _CHOICES:
            check_choice(given[name], _CHOICES[name], name)
        if "user" in given:
            given["user"] = stored_id(given["user"])
        if "evaluator" in given and "score" in given:
            verdicts = ("passed", "failed", "incomplete", "unscored")
            verdict = check_choice(given.pop("score"), verdicts, "score for an evaluator")
            given[verdict] = given.pop("evaluator")
        return cls({f"{name}={value}" for name, value in given.items()}, _beginnings(request.q))

    def matches(self, run: Listed) -> bool:
        if self.labels and not self.labels <= labels_of(run):
            return False
        if not self.beginnings:
            return True
        if not all(map(_folded(f"{run.question} {run.answer}").__contains__, self.beginnings)):
            return False
        words = " " + " ".join(words_of(run))
        return all(f" {beginning}" in words for beginning in self.beginnings)


def _beginnings(text: str) -> set[str]:
    if len(text) > MAX_SEARCH or len(text.split()) > MAX_WORDS:
        raise Invalid(f"a search may have {MAX_WORDS} words and {MAX_SEARCH} characters at most")
    words = set(words_in(text))
    if text.strip() and not words:
        raise Invalid("a search needs a letter or a digit, since it passes over punctuation")
    return words
