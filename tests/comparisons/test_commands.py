"""`compare`, `gate`, `label` and `judge agreement`, through the CLI and the SDK."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from opentelemetry import trace

from evalkit.sdk import compare, gate
from tests.support.experiments import Bench, case, model_call, one_database, tool_call
from tests.support.model import MockModel, ruling
from tests.support.scripted import MARKS
from tests.support.trajectories import call, trajectory

pytestmark = one_database


def test_compare_gives_the_verdict_first_and_then_what_changed(scripted, cli):
    def run(mark, tool, seconds):
        return [MARKS[mark] | {"trajectory": trajectory(tool), "duration_seconds": seconds}]

    base = scripted.record({"a": run("P", "refund", 1), "b": run("F", "refund", 2), "c": "P"})
    new = scripted.record({"a": run("F", "delete", 2), "b": run("P", "refund", 3)}, model="small")
    where = f"{scripted.agent} on {scripted.dataset}@admin"
    assert cli.text("compare", "latest", new).splitlines() == [
        f"Base  {base} ({where})",
        f"New   {new} ({where}, small)",
        "",
        "Inconclusive: +0.0 points (95% interval -100.0 to +100.0), from 50.0% to 50.0% on 2 "
        "paired cases.",
        "The two are level so far. To show a difference of 5.0 points would take about 3,200 more "
        "cases.",
        "Left out 1 case that only the base ran: c.",
        "",
        "Regressed: 1 case",
        "  a  1/1 to 0/1",
        '    contains: the answer lacks "fine"',
        "    They part where the next action differs:",
        "      base  step 2: called refund()",
        "      new   step 2: called delete()",
        "",
        "Fixed: 1 case",
        "  b  0/1 to 1/1",
        "",
        "A RUN    BASE    NEW     CHANGE (95% INTERVAL)         CASES",
        "Latency  1.50 s  2.50 s  +1.00 s (+1.00 s to +1.00 s)  2",
    ]
    assert compare(base, new).report == cli.json("compare", base, new, "--all")


def test_gate_exits_0_1_or_2(scripted, cli):
    good, bad, unfinished = (scripted.record(m * 10) for m in ("P P ", "P F ", "P U "))

    def code(*arguments):
        result = cli.run("gate", *arguments, "--json")
        assert json.loads(result.stdout)["passed"] == (result.exit_code == 0)
        return result.exit_code

    assert code(good, "--min-pass-rate", "100%", "--baseline", bad) == 0
    assert code(bad, "--min-pass-rate", "0.5") == 0
    assert code(bad, "--min-pass-rate", "0.51") == 1
    assert code(bad, "--baseline", good) == 1
    assert code(bad, "--min-case-pass-rate", "1", "--min-case-pass-rate", "c0=1") == 1
    assert code(unfinished, "--min-pass-rate", "0") == 2
    assert cli.error("gate", good).startswith("the gate has nothing to check")
    assert cli.error("gate", good, "--min-pass-rate", "90") == (
        '"90" is not a pass rate; write a share such as 0.9, or 90%'
    )
    assert "is not a ceiling" in cli.error("gate", good, "--max-cost", "nan")


def test_flags_win_over_a_datasets_thresholds_and_those_over_the_rest(scripted, cli):
    id = scripted.record("P P F", tags={"c0": ["2027"], "c1": ["smoke"]})
    Path("cases/other").mkdir(parents=True)
    Path("evalkit.yaml").write_text(
        "cases: cases\n"
        "gate:\n  min_pass_rate: 90%\n  must_pass: 2027\n  baseline: branch:main\n  datasets:\n"
        f"    {scripted.dataset}: {{min_pass_rate: 0.6}}\n    other: {{max_cost: 0}}\n"
    )
    checks = cli.json("gate", id, "--must-pass", "smoke", "--baseline", "")["checks"]
    names = ["complete", "pass rate", "must pass: 2027", "must pass: smoke"]
    assert [check["name"] for check in checks] == names
    assert not gate(id, min_pass_rate=0.7, baseline="")
    Path("evalkit.yaml").write_text("gate:\n  min_pas_rate: 0.9\n  max_latency: 5s\n")
    assert cli.error("gate", id).splitlines()[1:] == [
        'evalkit.yaml:2: unknown key "min_pas_rate"; did you mean "min_pass_rate"?',
        'evalkit.yaml:3: "5s" is not a ceiling; write a number with no unit, such as 2.5',
    ]


def test_a_gate_refuses_thresholds_that_would_apply_to_nothing(scripted, cli):
    id, name = scripted.record("P F"), scripted.dataset

    def refusal(lines):
        Path("evalkit.yaml").write_text(f"gate:\n  max_latency: 60\n{lines}")
        return cli.error("gate", id)

    for typo, meant in ((f"{name}s", name), (f"{name}@admn", f"{name}@admin")):
        assert refusal(f"  datasets:\n    {typo}: {{min_pass_rate: 1}}") == (
            f'evalkit.yaml: gate.datasets names the unknown dataset "{typo}"; '
            f'did you mean "{meant}"?'
        )
    assert refusal("  must_pass:\n").endswith(
        'evalkit.yaml:3: "must_pass" has no value, so it would check nothing; give one or remove it'
    )


def test_a_baseline_that_shares_few_cases_is_no_evidence(scripted, cli):
    base = scripted.record("P " * 12)
    edited = scripted.record("P " * 5 + "F " * 7, inputs={f"c{n}": "New" for n in range(5, 12)})
    result = cli.run("gate", edited, "--baseline", base)
    assert result.exit_code == 2
    assert f"only 5 of 12 cases pair with {base}; run the baseline on these cases" in result.stdout


def test_a_small_dataset_passes_the_gate_unless_its_pass_rate_fell(scripted):
    base = scripted.record("P P F")
    found = [gate(scripted.record(new), baseline=base) for new in ("P P F", "P P P F", "F F F")]
    assert [each.status for each in found] == ["passed", "passed", "incomplete"]
    assert found[-1].checks[-1]["detail"].endswith("too few to tell this fall from chance")


def test_reports_keep_the_agents_text_as_text(scripted, cli):
    error = "<img src=x> | [link](http://x) @everyone #1 \x1b[2J \uffff `**bold**` ]]>"
    base = scripted.record("P F", tags={"c0": ["a<b"]})
    new = scripted.record({"c0": [MARKS["X"] | {"error": error}], "c1": "P"}, tags={"c0": ["a<b"]})
    files = ("--junit", "out/gate.xml", "--markdown", "out/gate.md")
    checks = ("--must-pass", "a<b", "--max-cost", 1, "--baseline", base)
    assert cli.run("gate", new, *checks, *files).exit_code == 2
    suite = ElementTree.parse("out/gate.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "1", "1"]
    assert suite.find("testcase[failure]").get("name") == "must pass: a<b"
    assert suite.find("testcase[error]").get("name") == "cost"
    page = MarkdownIt().enable("table").render(Path("out/gate.md").read_text())
    assert (page.count("<a "), page.count("<strong>"), "<img" in page) == (1, 1, False)
    assert not re.search("@everyone|#1|\x1b", page)
    assert "<td>&lt;img src=x&gt; | [link](http://x) @everyone #1" in page.replace("\u200b", "")


def test_a_test_can_assert_on_real_experiments_and_late_spans_fail_it(api, agent):
    bench = Bench(api, agent)
    tracer, parents = bench.tracer(), []
    bench.write(*(case(f"c{n}", forbidden_tools="delete") for n in range(8)))

    def task(tool):
        parents.append(trace.set_span_in_context(trace.get_current_span()))
        tool_call(tracer, tool)
        return model_call(tracer)

    bad, good = bench.run(lambda: task("delete")), bench.run(lambda: task("refund"))
    assert (compare(bad, good).verdict, compare(good, bad).verdict) == ("better", "worse")
    assert gate(good, min_pass_rate=1, baseline=bad, max_cost=1.2)
    assert repr(gate(bad, min_pass_rate=0.5)) == (
        "<gate failed; pass rate: 0.0% (0 of 8); the minimum is 50%>"
    )
    with pytest.raises(TypeError, match="test its verdict"):
        assert compare(good, bad)
    tool_call(tracer, "delete", parents[-1])
    assert tracer.span_processor.force_flush()
    api.get(f"/api/agents/{agent}/usage")
    assert gate(good, min_pass_rate=1).checks[0]["detail"].startswith("1 run stale")


def test_collect_lists_every_run_under_its_cause(scripted, cli):
    broken = MARKS["F"] | {"trajectory": trajectory(call("search", error="timeout"))}
    id = scripted.record({"a": [broken, broken], "b": "PF"})
    assert "2 runs  contains, tool search: the answer lacks" in cli.text("collect", id)
    assert Path(id, "failures.txt").read_text().splitlines() == [
        '2 runs: contains, tool search: the answer lacks "fine"',
        "  runs/a-1",
        "  runs/a-2",
        '1 run: contains: the answer lacks "fine"',
        "  runs/b-2",
    ]
    summary = cli.text("summary", id).splitlines()
    assert "Flaky      b (1/2)" in summary
    assert ["2", "50.0%", "0.0%", "2"] in [line.split() for line in summary]


def test_labels_go_on_measuring_the_judge_after_it_is_replaced(api, agent, cli):
    bench = Bench(api, agent)
    bench.write(*(case(id, id, rubric=["Names a day"]) for id in "abc"))
    passes, failures = [ruling("pass", "It does.")] * 3, [ruling("fail", "No.")] * 3
    with MockModel(*passes) as lax, MockModel(*failures) as strict:
        providers = "".join(f"    {judge.url}: null\n" for judge in (lax, strict))
        with Path("evalkit.yaml").open("a") as file:
            file.write(f"credentials:\n  llm_providers:\n{providers}")
        id = bench.run(lambda: "Soon.", judge_model="lax", judge_base_url=lax.url).experiment_id
        assert cli.text("label", id, "a", "pass").endswith("pass. The judge agrees.\n")
        cli.text("label", id, "b", "fail", "--criterion", "1", "--note", "No day.")
        cli.text("label", id, "c", "fail")
        cli.text("label", id, "c", "clear")
        assert cli.error("label", id, "d", "pass") == f'{id} has no run or case "d"'
        text = re.sub(r"run_\w+", "RUN", cli.text("judge", "agreement", id))
        cli.text("evaluate", id, "--judge-model", "strict", "--judge-base-url", strict.url)
    assert text.splitlines() == [
        "LABELS ON   LABELS  AGREEMENT (95% INTERVAL)  KAPPA",
        "whole runs  1       100.0% (2.5% to 100.0%)   undefined",
        "rubric      1       0.0% (0.0% to 97.5%)      0.00",
        "all         2       50.0% (1.3% to 98.7%)     0.00",
        "",
        "              PERSON PASSED  PERSON FAILED",
        "Judge passed  1              1",
        "Judge failed  0              0",
        "",
        'b (RUN), rubric, "Names a day"',
        "  admin: fail. No day.",
        "  judge: pass. It does.",
    ]
    [differing] = cli.json("judge", "agreement", "--agent", agent)["disagreements"]
    assert differing["case_id"] == "a"
