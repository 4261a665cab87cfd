import re
import time
from collections import Counter
from urllib.parse import urldefrag, urljoin

import pytest

from evalkit.client import pages
from evalkit.client.manual import manual_pages
from evalkit.domain.atif import read_atif
from evalkit.gateway.web import formats
from evalkit.gateway.web.conversation import lay_out
from tests.support.experiments import Bench, case, one_database
from tests.support.online import Watched, chat
from tests.support.recordings import RECORDINGS
from tests.support.scripted import MARKS, Scripted
from tests.support.server import eventually, unique
from tests.support.spans import assistant, order_lookup, user


@one_database
def test_the_docs_are_filled_in_and_their_links_lead_somewhere(server, visit):
    served = {}
    for name in manual_pages():
        url = f"/docs/{name.removesuffix('.md')}"
        served[url] = visit(url, None).text.partition("<article")[2]
        assert "<h1" in served[url]
        assert not re.search(r"\{\{(origin|version|wheel_url)\}\}", served[url]), name
    assert f"evalkit login --url {server.url}" in served["/docs/sdk"]
    assert server.admin.get("/api/cli")["wheel_url"] in served["/docs/install"]
    broken = []
    for url, text in served.items():
        for link in re.findall(r'href="([^":]+)"', text):
            target, anchor = urldefrag(urljoin(url, link))
            if target not in served or (anchor and f'id="{anchor}"' not in served[target]):
                broken.append(f"{url} links to {link}")
    assert not broken


@one_database
def test_pages_mark_a_sum_of_tokens_that_leaves_calls_out(api, traced, visit):
    trace = order_lookup("partial", time.time_ns() - 10**11)
    trace.model([user("Hi")], assistant("Hello"), trace.spans[0], (None, None))
    traced.send(trace.spans)

    listing = pages.run(traced.agent, "partial").removesuffix("/partial")
    assert "≥</span> 280" in visit(listing, api.login.token).text
    assert "30 out, without 1 uncounted call" in visit(f"{listing}/partial", api.login.token).text
    usage = visit(listing.replace("/runs", "/charts"), api.login.token).text
    assert "Tokens, without 1 uncounted call" in usage


@one_database
def test_a_run_of_each_framework_opens_with_its_answer(api, traced, visit):
    for recording in {each.prefix: each for each in RECORDINGS}.values():
        for body, route, content_type in recording.requests():
            traced.post(body, route, content_type=content_type)
    for run in eventually(lambda: traced.runs(limit=1000)):
        url = pages.run(traced.agent, run["run_id"])
        assert visit(f"{url}/spans", api.login.token).text.count("<summary>") == run["spans"]
        shown = visit(url, api.login.token).raise_for_status().text
        assert all(word in shown for word in re.findall(r"\w+", run["answer"])), run["run_id"]


@one_database
def test_feedback_and_online_scores_show_on_the_run_and_in_the_charts(api, agent, visit):
    watched = Watched(api, agent)
    watched.set("manners", {"contains": "please"})
    watched.send(chat("rude", start=time.time_ns()))
    watched.scored("rude", "manners")
    api.post(
        "/api/feedback", {"agent": agent, "session_id": "rude", "rating": 0, "comment": "Curt"}
    )
    shown = visit(pages.run(agent, "rude"), api.login.token).text
    assert all(words in shown for words in ("Online: manners", "please", "Disliked", "Curt"))
    charts = visit(f"/agents/{agent}/charts", api.login.token).text
    assert "Online, manners: contains passed by day: 0% over all" in charts
    watched.close()


@one_database
def test_no_outcome_but_a_pass_is_shown_as_one(api, agent, visit):
    def shown(url):
        return visit(url, api.login.token).raise_for_status().text

    script = Scripted(api, agent)
    base, new = script.record("II I-"), script.record("PFI SX- U--")
    outcomes = ["passed", "failed", "incomplete", "unscored", "agent error", "incomplete"]
    assert Counter(
        re.findall(r'repetition \d: ([a-z ]+)"', shown(pages.experiment(new)))
    ) == Counter(outcomes) + Counter(pending=3)
    for run_id, outcome in zip(script.run_ids(new), outcomes, strict=True):
        assert (
            outcome.capitalize() in re.search("(?s)<h1>.*</h1>", shown(pages.run(agent, run_id)))[0]
        )
    assert "No run has a verdict" in shown(pages.experiment(base))
    assert "No case has a verdict on both sides" in shown(pages.comparison(base, new))
    runs = f"/runs/{script.run_ids(base)[0]}/{script.run_ids(new)[0]}"
    assert "the evaluator broke" in shown(pages.comparison(base, new) + runs)


@one_database
def test_pruned_overlaid_and_personal_cases_say_what_they_are(team, dev, visit):
    def shown(dataset, case_id):
        url = pages.case(dataset, case_id)
        visit(pages.dataset(dataset), team.admin.login.token).raise_for_status()
        return visit(url, team.admin.login.token).raise_for_status().text

    name, cases = unique("cases"), [{"id": id, "input": "Hi"} for id in ("kept", "gone")]
    entry = {"id": "kept", "evaluators": {"forbidden_tools": ["delete_order"]}}
    for workspace, datasets in (
        (team.writer.username, [{"name": name, "cases": cases}]),
        (
            dev,
            [{"name": name, "cases": cases}, {"name": "strict", "extends": name, "cases": [entry]}],
        ),
        (dev, [{"name": name, "cases": cases[:1], "prune": True}]),
    ):
        team.writer.post("/api/sync", {"workspace": workspace, "datasets": datasets})
    assert "Request review" not in shown(f"{name}@{team.writer.username}", "kept")
    assert "Pruned" in shown(f"{name}@{dev}", "gone")
    assert "delete_order" in shown(f"{name}@{dev}", "kept").partition("Also checked in")[2]
    assert "its base case" in shown(f"strict@{dev}", "kept")


@one_database
def test_cases_are_approved_only_where_their_content_is_shown(shop, team, visit):
    listing = visit(pages.dataset(shop.dataset), team.reviewer.token).text
    assert "/actions/RequestReview" in listing
    assert "/actions/Approve" not in listing


@one_database
def test_a_bad_address_gets_a_page_that_says_why(shop, api, visit):
    runs = pages.runs(shop.agent)
    for url, status, words in (
        (f"{runs}?offset=-1", 400, "expected a whole number"),
        (f"{runs}?since=whenever", 400, "expected a date"),
        (f"{runs}/never", 404, "never"),
        (f"/compare?id={shop.new}", 400, "takes two experiments, not 1"),
        ("/docs/..%2Farchitecture", 404, "The docs have no page"),
        ("/nowhere", 404, "There is no page at this address"),
    ):
        reply = visit(url, api.login.token, accept="text/html")
        assert (reply.status_code, words in reply.text) == (status, True), reply.text


def atif(*steps):
    """Each step is the ids and names of its calls, and the ids and contents of its results."""
    given = [
        {
            "step_id": number,
            "source": "agent",
            "message": "",
            "tool_calls": [
                {"tool_call_id": i, "function_name": n, "arguments": {}} for i, n in calls
            ],
            "observation": {"results": [{"source_call_id": i, "content": c} for i, c in results]},
        }
        for number, (calls, results) in enumerate(steps, 1)
    ]
    agent = {"name": "bot", "version": "1"}
    return read_atif({"schema_version": "ATIF-v1.6", "agent": agent, "steps": given})


@pytest.mark.parametrize(
    "steps",
    [
        [([("c", "a"), ("c", "b")], [("c", "A"), ("c", "B"), ("c", "stray")])],
        [([("1", "a"), ("2", "b")], [(None, "A"), (None, "B"), (None, "stray")])],
        [([("1", "a"), ("2", "b")], []), ([], [("2", "B"), ("1", "A"), ("3", "stray")])],
    ],
    ids=["one id twice", "no ids", "in a later step"],
)
def test_a_result_is_shown_with_the_call_that_evaluators_give_it_to(steps):
    shown = [(c.name, c.result) for step in lay_out(atif(*steps)).steps for c in step.calls]
    assert shown == [("a", "A"), ("b", "B"), (None, "stray")]


@one_database
def test_a_run_opens_though_a_call_has_no_name(api, agent, visit):
    script = Scripted(api, agent)
    run = MARKS["P"] | {"trajectory": atif(([("1", "")], []))}
    [run_id] = script.run_ids(script.record({"case": [run]}))
    shown = visit(pages.run(agent, run_id), api.login.token).raise_for_status().text
    assert "No name" in shown


def test_the_first_steps_of_a_run_count_those_of_its_sub_agents():
    def trajectory(id, length, **more):
        steps = [{"step_id": n + 1, "source": "agent", "message": ""} for n in range(length)]
        return {"trajectory_id": id, "agent": {"name": id}, "steps": steps, **more}

    whole = trajectory("main", 3, subagent_trajectories=[trajectory("a", 9), trajectory("b", 1)])
    result = {"content": "", "subagent_trajectory_ref": [{"trajectory_id": "a"}]}
    whole["steps"][0]["observation"] = {"results": [result]}
    first = lay_out(whole, budget=5)
    [called] = first.steps[0].calls[0].subagents
    assert (first.end, called.end, first.uncalled) == (1, 4, [])
    assert [step.id for step in lay_out(whole, "a", 4).steps] == [5, 6, 7, 8, 9]
    assert [each.name for each in lay_out(whole, start=1).uncalled] == ["b"]


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (formats.percent, 0.99999, "99.9%"),
        (formats.percent, 0.00001, "0.1%"),
        (formats.percent, 1, "100%"),
        (formats.dollars, 0.00002, "<$0.0001"),
        (formats.dollars, None, "\N{EN DASH}"),
        (formats.pretty, '{"id":18446744073709551617}', '{\n  "id": 18446744073709551617\n}'),
    ],
)
def test_rounding_never_misleads(show, value, text):
    assert show(value) == text


@one_database
def test_an_experiment_does_not_link_to_a_deleted_run(api, agent, visit):
    bench = Bench(api, agent)
    bench.write(case("a", contains="Sorry"), case("b", contains="Sorry"))
    id = bench.run(lambda input: "Done.").experiment_id
    gone, kept = (run["run_id"] for run in bench.results(id))
    api.delete(f"/api/agents/{agent}/runs/{gone}")
    shown = visit(pages.experiment(id), api.login.token).text
    assert pages.run(agent, kept) in shown and pages.run(agent, gone) not in shown
    assert 'title="a, repetition 1 (deleted): failed"' in shown
