"""evalkit beside Phoenix and MLflow, each driven by the same script, as a Markdown table.

It needs the measuring script, `../shared/bench/peers.py`, which says how to install the
peers in SCRATCH. Linux only, in an empty network namespace:

    unshare -n python -m benchmarks.peers SCRATCH
"""

import argparse
import contextlib
import io
import json
import random
import statistics
import sys
from pathlib import Path

from benchmarks.peer_evalkit import Evalkit, peers

LEAN_MLFLOW = "--env MLFLOW_WORKERS=2 --env MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false"
BEST = {
    "phoenix": "--protocol grpc",
    "mlflow": f"--protocol http {LEAN_MLFLOW}",
    "evalkit": "--protocol grpc",
}
USUAL, RATE = "load --sessions 1000", "queryable_spans_per_s"
SMALL = {size: f"load --sessions {n} --batch {size}" for size, n in ((64, 1000), (1, 300))}
ROWS = [
    ("Spans a second until queryable, SQLite", USUAL, RATE),
    ("The same, PostgreSQL", f"{USUAL} --db postgres", RATE),
    ("64 spans an export, SQLite", SMALL[64], RATE),
    ("The same, PostgreSQL", f"{SMALL[64]} --db postgres", RATE),
    ("1 span an export, SQLite", SMALL[1], RATE),
    ("The same, PostgreSQL", f"{SMALL[1]} --db postgres", RATE),
    ("Acknowledged spans left after SIGKILL, of 10,000", "safety --sessions 1000", "survived_kill"),
    ("Disk bytes a span, SQLite", USUAL, "disk_bytes_per_span"),
    ("The same, PostgreSQL", f"{USUAL} --db postgres", "disk_bytes_per_span"),
    ("Peak memory of all processes (PSS), MB", USUAL, "peak_pss_mb"),
    ("Acknowledgement to readable, ms", USUAL, "idle_ack_to_read_ms"),
    ("List 50 runs, ms", USUAL, "list_traces_ms"),
    ("Read one run's spans, ms", USUAL, "get_trace_ms"),
    ("List 50 runs with 100 times the data, ms", "hundredfold", "list_traces_ms"),
    ("Read one run's spans with 100 times the data, ms", "hundredfold", "get_trace_ms"),
    ("Cold start to the first accepted span, s", USUAL, "cold_start_s"),
    (
        "An experiment with a no-op task, cases a second",
        "experiment --concurrency 1",
        "cases_per_s",
    ),
    ("The CLI's `--help`, ms", "client", "cli_help_ms"),
    ("Importing the lightest SDK module, ms", "client", "import_ms"),
]


def hundredfold(peer):
    """Reads among 1,000,000 spans. The peers would take over an hour to store as many."""
    peer.start()
    held = []
    for seed in range(20):
        workload = peers.generate(5000, seed=seed)
        assert not peer.send(workload).failed_requests
        held += workload.sessions
    peer.settle()
    some = random.Random(0)
    return {
        "list_traces_ms": peers.median_ms(peer.lists()["traces"], 20),
        "get_trace_ms": peers.median_ms(lambda: peer.spans(some.choice(held)), 20),
    }


def measure(scratch, peer, scenario):
    sys.argv[1:] = [scratch, peer, *scenario.split(), *BEST[peer].split()]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        peers.main()
    print(printed.getvalue(), end="", file=sys.stderr)
    report = json.loads(printed.getvalue())
    assert not report.get("sessions_with_wrong_tokens") or peer != "evalkit", report
    if "import_ms" in report:
        report["import_ms"] = min(report["import_ms"].values())
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", help="holds an environment named after each peer")
    parser.add_argument("--peers", nargs="+", choices=BEST, default=list(BEST))
    parser.add_argument("--only", default="", help="rows whose options hold this text")
    parser.add_argument("--rounds", type=int, default=5, help="of evalkit's short runs")
    options = parser.parse_args()
    peers.PEERS["evalkit"], peers.SCENARIOS["hundredfold"] = Evalkit, hundredfold
    if not (link := Path(options.scratch, "evalkit")).exists():
        link.symlink_to(sys.prefix)
    rows, reports = [row for row in ROWS if options.only in row[1]], {}
    for scenario in dict.fromkeys(scenario for _, scenario, _ in rows):
        for peer in options.peers:
            ours = 1 if scenario == "hundredfold" else options.rounds
            rounds = ours if peer == "evalkit" else int(scenario != "hundredfold")
            reports[peer, scenario] = [
                measure(options.scratch, peer, scenario) for _ in range(rounds)
            ]
    print("|", *options.peers, sep=" | ", end=" |\n")
    print("|---" * (len(options.peers) + 1) + "|")
    for name, scenario, key in rows:
        figures = [[report[key] for report in reports[peer, scenario]] for peer in options.peers]
        cells = [f"{statistics.median(each):,g}" if each else "" for each in figures]
        print(f"| {name}", *cells, sep=" | ", end=" |\n")


if __name__ == "__main__":
    main()
