"""The tools, through the official client and under a Host header that is not local."""

from contextlib import closing

import pytest

from tests.support import harness
from tests.support.experiments import Bench, case, one_database
from tests.support.mcp import connected, post
from tests.support.online import Watched
from tests.support.spans import NEW_YEAR, SECOND, Trace, assistant, order_lookup, user

DAY = 86_400 * SECOND
FAILED = "refund/1 é"


def failed_refund():
    trace = Trace(NEW_YEAR + DAY)
    broken = {"code": 2, "message": "the bank timed out"}
    root = trace.agent(FAILED, "Refund my kettle", status={"code": 2, "message": "gave up"})
    trace.model([user("Refund my kettle")], assistant(None, ("c1", "refund", {"id": 7})), root)
    trace.tool("refund", {"id": 7}, None, root, status=broken)
    return trace


@pytest.fixture
def session(server, api):
    with connected(server, api.login.token) as session:
        yield session


@pytest.fixture
def experiments(api, agent):
    """Two on the same cases: in the first one case fails, and in the second none."""
    bench = Bench(api, agent)
    bench.write(case("done", contains="Done"), case("sorry", contains="Sorry"))
    return [bench.run(lambda _, a=a: a).experiment_id for a in ("Done.", "Done. Sorry.")]


@pytest.fixture
def files(api, cli, dev):
    """Names a server run. Its harness's `script` says what its files hold."""
    with harness.FakeHarness() as running:
        bench = harness.HarnessBench(api, cli, running.url, dev)
        bench.write(harness.case("writes"))
        run_id = bench.runs(bench.run())["writes"]["run_id"]
        yield running.script, {"agent": bench.agent, "run_id": run_id}


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_official_client_calls_every_tool(
    server, api, experiments, traced, files, mode, revision
):
    traced.send(order_lookup("fine").spans + failed_refund().spans)
    with connected(server, api.login.token, mode) as session:
        assert session.client.protocol_version == revision
        check_runs(session, traced.agent)
        check_experiments(session, traced.agent, *experiments)
        check_files(session, files)
        tools = session.tools()
        assert session.called == {tool.name for tool in tools}
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools)


@one_database
@pytest.mark.parametrize("revision", ["2025-03-26", "2025-06-18"])
def test_the_oldest_revisions_are_spoken_too(server, api, revision):
    client = {"capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    opened = post(server, api.login.token, "initialize", client | {"protocolVersion": revision})
    assert opened.json()["result"]["protocolVersion"] == revision
    header = {"mcp-protocol-version": revision}
    called = post(server, api.login.token, "tools/call", {"name": "list_agents"}, **header)
    assert '"agents":[' in called.json()["result"]["content"][0]["text"]


def ids(page):
    return [run["run_id"] for run in page["runs"]]


def check_runs(session, agent):
    assert agent in [a["ref"] for page in session.pages("list_agents") for a in page["agents"]]
    assert ids(session.call("list_runs", agent=agent, source="app")) == [FAILED, "fine"]
    window = {"since": "2027-01-01", "until": "2027-01-02"}
    assert ids(session.call("list_runs", agent=agent, **window)) == ["fine"]
    assert ids(session.call("search_runs", agent=agent, q="kettle")) == [FAILED]

    assert ids(session.call("list_runs", agent=agent, status="tool_error")) == [FAILED]
    explained = session.call("explain_run", agent=agent, run_id=FAILED)
    assert explained["why"] == ["the run failed: gave up"]
    assert explained["failed_tool_calls"] == [
        {"tool": "refund", "arguments": {"id": 7}, "at": "step 2", "error": "the bank timed out"}
    ]
    assert explained["url"].endswith("/runs/refund%2F1%20%C3%A9")

    usage = session.call("get_usage", agent=agent, by="tool", source="app")
    errors = {row["key"]: row["tool_errors"] for row in usage["rows"]}
    assert (errors, usage["totals"]["runs"]) == ({"get_order": 0, "refund": 1}, 2)

    page = session.call("get_trajectory", agent=agent, run_id="fine")
    assert 'calls get_order({"id":"A-1"})\n    get_order returns: shipped' in page["transcript"]
    assert page["cut"] is None


def check_files(session, files):
    script, run = files
    listed = session.call("list_run_files", **run)["files"]
    assert [file["path"] for file in listed] == ["log.txt", "out/report é.md"]
    script["file"] = [{"body": (text := "".join(f"{n} 語\n" for n in range(20_000)))}]
    pages = list(session.pages("read_run_file", **run, path="out/report é.md"))
    assert len(pages) > 1 and "".join(page["text"] for page in pages) == text
    script["file"] = [{"body": b"\x89PNG"}]
    assert "not UTF-8 text" in session.error("read_run_file", **run, path="log.txt")
    assert "stays inside it" in session.error("read_run_file", **run, path="../capabilities")


def check_experiments(session, agent, base, new):
    listed = session.call("list_experiments", agent=agent)["experiments"]
    assert [(e["experiment_id"], e["pass_rate"]["value"]) for e in listed] == [
        (new, 1),
        (base, 0.5),
    ]
    scorecard = session.call("get_experiment", experiment_id=base)
    assert scorecard["url"] == f"http://evalkit.example.com/experiments/{base}"
    assert [(e["name"], e["failed"]) for e in scorecard["evaluators"]] == [("contains", 1)]
    assert session.call("list_case_scores", experiment_id=base)["total"] == 2
    paged = list(session.pages("list_case_scores", experiment_id=base, limit=1))
    assert len({run["run_id"] for page in paged for run in page["runs"]}) == len(paged) == 2
    assert session.call("list_case_scores", experiment_id=base, case_id="sorry")["total"] == 1
    (run,) = session.call("list_case_scores", experiment_id=base, outcomes=["failed"])["runs"]
    assert (run["case_id"], run["scores"]["contains"]["passed"]) == ("sorry", False)
    explained = session.call("explain_run", agent=agent, run_id=run["run_id"])
    assert explained["why"] == [f"contains: {run['scores']['contains']['reason']}"]
    assert (explained["case"]["id"], explained["summary"]["answer"]) == ("sorry", "Done.")

    compared = session.call("compare_experiments", experiment_id=new)
    assert (compared["base"]["experiment_id"], compared["verdict"]) == (base, "inconclusive")
    assert [each["case_id"] for each in compared["fixed"]] == ["sorry"]


def test_a_user_without_access_learns_nothing_of_anothers_runs(server, team, experiments, traced):
    traced.send(failed_refund().spans)
    real = {"agent": traced.agent, "run_id": FAILED, "q": "kettle", "path": "notes.txt"}
    unreal = {"agent": "absent@admin", "run_id": "absent", "q": "absent", "path": "absent"}
    by_experiment = {"experiment_id": experiments[0]}
    with connected(server, team.stranger.token) as session:
        assert session.call("list_experiments")["experiments"] == []
        assert traced.agent not in str(session.call("list_agents"))
        for tool in session.tools():
            if names := tool.input_schema.get("required"):
                said = {
                    session.error(tool.name, **{n: (given | by_experiment)[n] for n in names})
                    for given in (real, unreal)
                }
                assert said == {'"admin" is the personal workspace of another user'}, tool.name


@one_database
def test_a_run_that_an_online_rule_failed_is_found_and_explained(session, api, agent):
    with closing(Watched(api, agent)) as watched:
        watched.set("safe", {"forbidden_tools": "get_order"})
        watched.send(order_lookup("looked").spans)
        reason = watched.scored("looked", "safe")["scores"]["forbidden_tools"]["reason"]
    assert ids(session.call("list_runs", agent=agent, evaluator="safe", score="failed")) == [
        "looked"
    ]
    explained = session.call("explain_run", agent=agent, run_id="looked")
    assert explained["why"] == [f"rule safe, forbidden_tools: {reason}"]


@one_database
def test_long_lists_come_in_pages_that_say_so(session, traced):
    traces = [Trace(NEW_YEAR + number * SECOND) for number in range(40)]
    for number, trace in enumerate(traces):
        trace.agent(f"run-{number}", "長い" * 900, "Yes. " * 300)
    traced.send([trace.spans[0] for trace in traces])
    pages = list(session.pages("list_runs", agent=traced.agent, limit=200))
    assert [id for page in pages for id in ids(page)] == [f"run-{n}" for n in range(39, -1, -1)]
    assert pages[0]["cut"] == (
        "Long values were shortened where they say so. "
        f"There are more runs: call again with offset={len(pages[0]['runs'])}."
    )


@one_database
def test_a_long_trajectory_is_shortened_openly_and_can_be_read_whole(session, traced):
    trace, report = Trace(), " ".join(map(str, range(20_000)))
    trace.tool("read_report", {"id": 2**70}, report, trace.agent("long", "Read it", "Done"))
    traced.send(trace.spans)
    run = {"agent": traced.agent, "run_id": "long"}
    short = session.call("get_trajectory", **run)
    assert "characters left out" in short["transcript"] and "width=0" in short["cut"]
    whole = "".join(page["transcript"] for page in session.pages("get_trajectory", **run, width=0))
    assert report in whole and str(2**70) in whole


@one_database
def test_wrong_arguments_are_explained_and_loose_ones_accepted(session, agent):
    assert 'unknown argument "sinse"' in session.error("list_runs", agent=agent, sinse="2027")
    assert "missing required field `agent`" in session.error("list_runs")
    assert "<= 200 - at `$.limit`" in session.error("list_runs", agent=agent, limit=1000)
    assert "since" in session.error("list_runs", agent=agent, since="whenever")
    assert 'unknown tool "delete_agent"' in session.error("delete_agent", agent=agent)
    assert session.call("list_runs", agent=agent, since=None, limit="5")["runs"] == []


@one_database
def test_only_a_login_token_and_no_foreign_page_gets_in(server, api, traced):
    assert post(server, api.login.token).status_code == 200
    assert post(server, api.login.token, origin="https://another.example.com").status_code == 403
    assert post(server, None).headers["www-authenticate"] == 'Bearer realm="mcp"'
    assert post(server, "not.a.login").status_code == 401
    refused = post(server, traced.token)
    assert refused.status_code == 403
    assert "an agent token can only export spans" in refused.json()["detail"]
