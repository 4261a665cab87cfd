"""Runs of awkward shapes, each read through the API, the CLI, the pages and MCP."""

import string

from benchmarks.common import Bench
from evalkit.client import pages
from tests.support.server import eventually
from tests.support.shop import long_run
from tests.support.spans import NEW_YEAR, SECOND, Trace, assistant, result, user

_EXPORT_BYTES = 8 << 20


def text(bench, length):
    return "".join(bench.random.choices(string.ascii_lowercase + " " * 5, k=length))


def steps(bench, name, count):
    return long_run(name, count + 2).spans


def chat(bench, name, count):
    """A trace for each turn, whose model call repeats all that was said."""
    history, spans = [], []
    for turn in range(count):
        trace = Trace(NEW_YEAR + turn * 9 * SECOND)
        question, answer = text(bench, 150), text(bench, 600)
        history.append(user(question))
        trace.model(history, assistant(answer), trace.agent(name, question, answer))
        history.append(assistant(answer))
        spans += trace.spans
    return spans


def documents(bench, name, count):
    """Each tool call returns a megabyte, which the next model call is given."""
    trace, history = Trace(), [user("Sum these up.")]
    root = trace.agent(name, "Sum these up.", "Done.")
    for number in range(count):
        call, document = (f"call-{number}", "fetch", {"page": number}), text(bench, 1_000_000)
        trace.model(history[-3:], assistant(None, call), root)
        trace.tool(*call[1:], document, root, {"tool.id": call[0]})
        history += [assistant(None, call), result(call[0], document)]
    trace.model(history[-3:], assistant("Done."), root)
    return trace.spans


def send(traced, spans):
    batch, size = [], 0
    for span in spans:
        batch.append(span)
        if (size := size + span.ByteSize()) > _EXPORT_BYTES or span is spans[-1]:
            traced.send(batch)
            batch, size = [], 0
    eventually(lambda: any(r["spans"] == len(spans) for r in traced.runs()), 120)


def measure(bench, shape, count):
    traced, name = bench.agent(), f"{count:,} {shape.__name__}"
    agent, run_id = traced.agent, "long"
    url, this = pages.run(agent, run_id), {"agent": agent, "run_id": run_id}
    rows = {
        "API, the trajectory": lambda: traced.trajectory(run_id),
        "page": bench.page(url),
        "page, the other steps": bench.page(f"{url}/steps?offset=150"),
        "page, the spans": bench.page(f"{url}/spans"),
        "MCP, get_trajectory": bench.tool("get_trajectory", **this),
        "MCP, explain_run": bench.tool("explain_run", **this),
        "evalkit runs show": bench.command("runs", "show", agent, run_id),
        "evalkit traces check": bench.command("traces", "check", agent, run_id),
    }
    if any(bench.wants(f"{name}: {row}") for row in rows):
        send(traced, shape(bench, run_id, count))
    for row, work in rows.items():
        bench.time(f"{name}: {row}", work)


def main():
    with Bench(__doc__) as bench:
        for shape, usual in ((steps, 5000), (chat, 200), (documents, 10)):
            measure(bench, shape, bench.scaled(usual))


if __name__ == "__main__":
    main()
