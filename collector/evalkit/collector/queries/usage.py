"""An agent's runs, tokens and cost, added up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalkit.collector.queries import segments, sums
from evalkit.collector.queries.listed import Listed, RunReader
from evalkit.collector.queries.runs import window
from evalkit.domain import run_marks
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_choice
from evalkit.domain.times import DAY, to_iso
from evalkit.rpc.v1 import sessions_pb2 as pb

SOURCES = (run_marks.APP, run_marks.EVAL)
DEFAULT_ROWS, MAX_ROWS = 500, 100_000


def get_usage(reader: RunReader, request: pb.GetUsageRequest) -> pb.GetUsageResponse:
    by = check_choice(request.by or "day", ("day", *sums.GROUPINGS), "grouping")
    sources = [check_choice(request.source, SOURCES, "source")] if request.source else SOURCES
    limit = request.limit if request.HasField("limit") else DEFAULT_ROWS
    if not 1 <= limit <= MAX_ROWS:
        raise Invalid(f"limit must be from 1 to {MAX_ROWS:,}")
    stretches = segments.stretches(reader, *window(request))
    covered = [stretch.id for stretch in stretches if stretch.whole]
    days: list[sums.Day] = []
    groups: sums.Groups = defaultdict(int)
    for runs in _uncovered(reader, stretches, sources):
        days += sums.by_day(runs)
        for name, each in sums.GROUPINGS[by](runs).items() if by != "day" else ():
            groups[name] += each
    for _, part in segments.read_parts(reader, covered, "day"):
        stored = segments.decode_days(part)
        days += [day for source in sources for day in stored.get(source, ())]
    totals = _period(days, None)
    if by == "day":
        by_day: dict[int, list[sums.Day]] = {}
        for day in days:
            by_day.setdefault(day.day, []).append(day)
        rows = [_period(by_day[day], to_iso(day * DAY)[:10]) for day in sorted(by_day)]
        return pb.GetUsageResponse(rows=rows, totals=totals)
    for _, part in segments.read_parts(reader, covered, by):
        for source, (names, packed) in segments.decode_groups(part).items():
            if source in sources:
                for name, more in zip(names, packed, strict=True):
                    groups[name] += int.from_bytes(more, "little")
    keys = sorted(groups, key=lambda key: (-sums.runs_in(groups[key]), key))
    return pb.GetUsageResponse(
        rows=[pb.Usage(key=key or None, **sums.figures(groups[key], by)) for key in keys[:limit]],
        totals=totals,
        omitted_rows=len(keys[limit:]),
    )


def _uncovered(
    reader: RunReader, stretches: list[segments.Stretch], sources: Sequence[str]
) -> Iterator[list[Listed]]:
    """The runs of which no segment has the sums, a part at a time."""
    for stretch in stretches:
        if not stretch.whole:
            for runs in reader.in_parts(stretch.since, stretch.until, text=False):
                yield [run for run in runs if run.source in sources]


def _period(days: Sequence[sums.Day], key: str | None) -> pb.Usage:
    total = 0
    scores: dict[tuple[str, str], list[float]] = {}
    for day in days:
        total += int.from_bytes(day.sums, "little")
        for name, counts in day.scores.items():
            scores[name] = [a + b for a, b in zip(scores.get(name, [0] * 4), counts, strict=True)]
    usage = pb.Usage(key=key, **sums.figures(total, "day"))
    if runs := sums.runs_in(total):
        usage.median_seconds = sums.duration_at(days, (runs - 1) // 2)
        usage.p95_seconds = sums.duration_at(days, runs - runs // 20 - 1)
    for (rule, evaluator), (passed, failed, no_verdict, points) in sorted(scores.items()):
        usage.online_scores.add(
            rule=rule,
            evaluator=evaluator,
            passed=int(passed),
            failed=int(failed),
            no_verdict=int(no_verdict),
            mean_score=round(points / (passed + failed), 9) if passed + failed else None,
        )
    return usage
