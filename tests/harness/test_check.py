import json

from tests.support.experiments import one_database
from tests.support.harness import HarnessBench

pytestmark = one_database


def failures(bench, *options):
    result = bench.cli.run("harness", "check", bench.agent, "--json", *options)
    assert result.exit_code == 1, result.output
    rows = json.loads(result.stdout)["rows"]
    return {row["check"]: row["detail"] for row in rows if row["result"] == "fail"}


def test_a_capability_that_is_declared_but_broken_fails_with_the_mend(bench, harness):
    harness.capabilities["provides"] |= {"thinking": True, "run_listing": True}
    harness.script = {
        "trajectory": [{"body": {"steps": "none"}}],
        "file": [{"body": "Short"}],
        "listing": [{"body": {"runs": []}}],
        "stop": [{"code": 501}],
    }
    given = json.dumps({"fields": {"model": "large", "artifacts": None}})
    found = failures(bench, "--input", given, "--model", "small")
    causes = {
        "provides.trajectory": "invalid ATIF",
        "provides.thinking": "no step has reasoning_content",
        "provides.artifacts": "has no `artifacts`",
        "provides.workspace": "is listed with 9 bytes, and has 5",
        "provides.run_listing": "does not list the run",
        "accepts.model": 'asked for "small" used "large"',
        "accepts.stop": "answered 501",
    }
    assert list(found) == [flag.partition(".")[2] for flag in causes]
    for (flag, cause), detail in zip(causes.items(), found.values(), strict=True):
        assert cause in detail and detail.endswith(f"declare {flag} false")


def test_the_trivial_input_follows_the_schema(shared, harness):
    fields = {"topic": {"enum": ["tax"]}, "pages": {"type": "integer", "minimum": 1}}
    harness.capabilities["input_schema"] = {"properties": fields, "required": list(fields)}
    assert "model            not checked" in shared.cli.text("harness", "check", shared.agent)
    assert next(iter(harness.runs.values())).request["input"] == {"topic": "tax", "pages": 1}
    fields["pages"]["minimum"] = 2
    assert failures(shared)["capabilities"].endswith("give the check an --input that fits")


def test_a_traced_harness_that_exports_nothing_fails_the_session_row(api, cli, harness):
    bench = HarnessBench(api, cli, harness.url, trajectory_source="otel")
    [(name, detail)] = failures(bench, "--timeout", 1).items()
    assert name == "session" and detail.startswith('0 spans in the session "run/')
