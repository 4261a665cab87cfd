"""What people do in the web UI, in Chromium."""

import time

from playwright.sync_api import expect

from evalkit.client import pages
from evalkit.client.experiments import experiment_url
from tests.support.browser import log_in
from tests.support.datasets import listed
from tests.support.experiments import one_database
from tests.support.harness import FakeHarness
from tests.support.harness import case as harness_case
from tests.support.recordings import RECORDINGS
from tests.support.server import unique
from tests.support.shop import CRITERION, Shop, conversation, long_run
from tests.support.spans import Trace, assistant, result, user
from tests.support.team import PASSWORD

pytestmark = one_database
expect.set_options(timeout=20_000)


def press(page, button):
    """Returns once the page that follows has loaded."""
    with page.expect_event("load"):
        page.get_by_role("button", name=button, exact=True).first.click()


def follow(page, link):
    with page.expect_event("load"):
        page.get_by_role("link", name=link).first.click()


def keys(page, *pressed):
    """The last of them leads to another page."""
    with page.expect_event("load"):
        for key in pressed:
            page.keyboard.press(key)


def test_a_printed_url_leads_through_login_to_its_experiment_and_a_failed_run(page, shop, team):
    page.goto(experiment_url(team.writer, shop.new))
    page.get_by_label("Username").fill(team.writer.username)
    page.get_by_label("Password").fill("not the password")
    press(page, "Log in")
    expect(page.get_by_role("alert")).to_have_text("Wrong username or password.")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")

    rate = shop.api.get(f"/api/experiments/{shop.new}")["pass_rate"]
    expect(page.locator(".stats")).to_contain_text(f"{rate['low']:.1%} to {rate['high']:.1%}")
    expect(page.locator(".stats")).to_contain_text("63 passed 9 failed")
    expect(page.locator("#cases .cell")).to_have_count(72)
    expect(page.locator(".groups summary").first).to_contain_text("9 runs, 5 cases")
    follow(page, "Mixed")
    expect(page.locator("#cases tbody tr")).to_have_count(3)

    follow(page, "damaged-rug, repetition 2: failed")
    expect(page.locator("h1")).to_have_text("damaged-rug Failed")
    press(page, "Pass")
    expect(page.get_by_role("button", name="Pass", pressed=True)).to_have_count(1)
    [label] = shop.api.get(f"/api/experiments/{shop.new}/labels")["labels"]
    assert (label["criterion"], label["passed"], label["judge_passed"]) == (CRITERION, True, False)
    press(page, "Pass")
    assert shop.api.get(f"/api/experiments/{shop.new}/labels")["labels"] == []

    press(page, "Log out")
    page.goto("/")
    expect(page.get_by_label("Username")).to_be_visible()


def test_a_comparison_gives_its_verdict_and_two_runs_side_by_side(page, shop, team):
    log_in(page.context, team.viewer)
    page.goto(f"/experiments?agent={shop.agent}")
    for id in (shop.new, shop.base):
        page.get_by_label(f"Compare {id}").check()
    press(page, "Compare")
    assert page.url.endswith(pages.comparison(shop.base, shop.new))
    expect(page.locator(".verdict")).to_contain_text("Better The pass rate moved by +38.9 points")
    follow(page, "return-kettle")
    before, after = page.locator(".steps").all()
    expect(before).to_contain_text("this order cannot be refunded")
    expect(after).to_contain_text("I have refunded 30 EUR")
    expect(after.locator(".step", has_text="Differs")).to_contain_text("9007199254740993")


def test_runs_are_charted_searched_and_opened_down_to_a_span(page, team, dev, cli):
    shop = Shop(team.admin, dev, cases=4)
    shop.traffic(12)
    log_in(page.context, team.viewer)
    page.goto(pages.runs(shop.agent))
    expect(page.locator("figure").first).to_contain_text("Runs12")

    asked = {"input": {"question": "Is the zeppelin lost?", "order": "Z-1"}, "expected": ""}
    shop.traced.send(conversation("a/b?c #1", asked, time.time_ns(), "tool")[0].spans)
    expect(page.locator("#runs tbody tr")).to_have_count(13)
    keys(page, "/", *"zepp", "Enter")
    assert "q=zepp" in page.url
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    keys(page, "j", "Enter")
    expect(page.locator("h1")).to_have_text("Is the zeppelin lost? Error")
    expect(page.get_by_text("the payment service timed out")).to_be_visible()

    follow(page, "Make a case of this")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as("drafts/case.yaml")
    [synced] = cli.json("sync", "drafts", "--dry-run")["datasets"]
    assert synced["added"][0].startswith("is-the-zeppelin-lost")

    follow(page, "Spans")
    expect(page.locator(".spans summary")).to_have_count(6)
    page.locator(".spans summary", has_text="lookup_order").click()
    expect(page.get_by_role("row", name="input.value")).to_contain_text('{"id": "Z-1"}')


def test_sub_agents_unfold_and_a_long_run_shows_every_step(page, api, traced):
    [recording] = (each for each in RECORDINGS if each.name == "pydantic_ai-subagent")
    for body, route, content_type in recording.requests():
        traced.post(body, route, content_type=content_type)
    traced.send(long_run("long", 200).spans)
    log_in(page.context, api)
    page.goto(pages.run(traced.agent, recording.run_id))
    expect(page.get_by_text("lookup_manual").first).to_be_hidden()
    page.locator("summary", has_text="sub-agent").click()
    expect(page.get_by_text("lookup_manual").first).to_be_visible()

    page.goto(pages.run(traced.agent, "long"))
    page.get_by_role("link", name="Show the other 50 steps").click()
    expect(page.locator(".step")).to_have_count(200)
    assert "All done." in page.locator(".step").last.text_content()


def test_a_run_whose_id_is_two_dots_opens(page, api, traced):
    trace = Trace()
    trace.agent("..", "Where is A-1?", "It shipped.")
    traced.send(trace.spans)
    log_in(page.context, api)
    page.goto(pages.runs(traced.agent))
    follow(page, "Where is A-1?")
    expect(page.get_by_text("It shipped.").first).to_be_visible()
    follow(page, "Spans")
    expect(page.locator("main summary")).to_have_count(1)


def test_an_experiment_shows_its_progress_until_it_is_cancelled(page, team, dev):
    shop = Shop(team.admin, dev, cases=2)
    id = shop.start(repetitions=2)
    log_in(page.context, team.writer)
    page.goto(pages.experiment(id))
    expect(page.locator(".stats")).to_contain_text("0 of 4")
    shop.record(id, [(shop.cases[0], 1, None), (shop.cases[1], 1, "refuses")])
    expect(page.locator(".stats")).to_contain_text("2 of 4 1 passed 1 failed")
    press(page, "Cancel experiment")
    expect(page.locator("h1")).to_contain_text("Cancelled")


def test_a_server_run_is_started_and_its_files_never_run_as_a_page(page, team, dev):
    planted = "<svg xmlns='http://www.w3.org/2000/svg' id='planted' onload='alert(1)'/>"
    with FakeHarness() as harness:
        harness.script["files"] = [{"body": {"files": [{"path": "out/a.svg", "size": 9}]}}]
        harness.script["file"] = [{"body": planted, "headers": {"content-type": "image/svg+xml"}}]
        bot = {"name": "bot", "workspace": dev, "harness_url": harness.url}
        agent = team.admin.post("/api/agents", bot)["ref"]
        dataset = {"name": "greetings", "cases": [harness_case("hello")]}
        team.admin.post("/api/sync", {"workspace": dev, "datasets": [dataset]})
        log_in(page.context, team.writer)
        page.goto(f"/experiments/new?agent={agent}&dataset=greetings@{dev}")
        page.get_by_label("Repetitions").fill("2")
        press(page, "Start")
        expect(page.locator("h1")).to_contain_text("Completed")
        expect(page.locator(".stats")).to_contain_text("2 passed")

        follow(page, "hello, repetition 1: passed")
        follow(page, "Workspace")
        page.get_by_text("out/a.svg").click()
        expect(page.locator("pre")).to_have_text(planted)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert download.value.path().read_text() == planted
        headers = page.request.get(download.value.url).headers
        assert headers["content-type"] == "application/octet-stream"
        assert headers["x-content-type-options"] == "nosniff"


def test_a_reviewer_works_through_the_queue_by_keyboard_to_promotion(page, team, dev):
    prod = team.workspace("prod")
    team.admin.put(f"/api/workspaces/{dev}/promote-to", {"target": prod})
    team.admin.post("/api/datasets", {"dataset": f"support@{prod}"})
    shop = Shop(team.admin, dev, cases=3)
    log_in(page.context, team.stranger)
    page.goto(pages.dataset(shop.dataset))
    page.get_by_label("Tick every case").check()
    press(page, "Request review")

    log_in(page.context, team.reviewer)
    page.goto(pages.case(shop.dataset, "damaged-kettle"))
    keys(page, "j")
    with page.expect_download() as download:
        page.get_by_role("link", name="policy.txt").click()
    assert download.value.suggested_filename == "policy.txt"
    keys(page, "k")
    keys(page, "n", *"Wrong", "Escape", "r", "Enter")
    expect(page.locator("h1")).to_have_text("lost-kettle Review requested")

    # The case changes under the reviewer, whose note must survive the refusal.
    shop.cases[0]["expected"] = "I have refunded 25 EUR."
    shop.sync()
    page.refusals.append(409)
    page.get_by_label("Note", exact=True).fill("Looks right")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since you saw it")
    expect(page.get_by_label("Note", exact=True)).to_have_value("Looks right")
    assert listed(team.admin, f"support@{prod}") == {}
    page.reload()
    page.get_by_text("What changed").click()
    expect(page.locator("ins")).to_have_text("+expected: I have refunded 25 EUR.")
    page.get_by_label("Comment").fill("Is postage included?")
    press(page, "Comment")
    press(page, "Resolve")
    expect(page.get_by_text(f"Resolved by {team.reviewer.username}")).to_be_visible()
    keys(page, "a", "Enter")
    expect(page.locator("#toast")).to_have_text(f"Approved and promoted to support@{prod}")

    states = {id: case["state"] for id, case in listed(team.admin, shop.dataset).items()}
    assert list(states.values()) == ["changes_requested", "approved", "review_requested"]
    page.goto(pages.case(shop.dataset, "lost-kettle"))
    follow(page, f"{prod}: same version")
    expect(page.locator("main")).to_contain_text(f"Cases here are reviewed in {dev}")
    expect(page.locator("main")).to_contain_text("I have refunded 25 EUR.")


def test_an_admin_sets_up_a_user_a_workspace_an_agent_and_its_token(page, server, api):
    name, workspace = unique("user"), unique("team")
    log_in(page.context, api)
    page.goto("/settings/users")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password", exact=True).fill("1234567890123456")
    press(page, "Add user")
    page.goto("/settings/workspaces")
    page.get_by_label("Name").fill(workspace)
    press(page, "Create workspace")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Role").select_option("writer")
    press(page, "Give role")

    log_in(page.context, server.login(name, "1234567890123456"))
    page.goto("/")
    expect(page.locator("main")).to_contain_text(f"evalkit login --url {server.url}")
    page.goto("/settings/agents")
    page.get_by_label("Name").fill("helper")
    page.get_by_label("Workspace").select_option(workspace)
    press(page, "Create agent")
    follow(page, "Mint a token")
    page.get_by_role("button", name="Mint token").click()
    expect(page.locator("#tokens")).to_contain_text(f"helper@{workspace}")
    headers = {"authorization": f"Bearer {page.locator('#revealed code').text_content()}"}
    assert page.request.post("/v1/traces", headers=headers, data={}).status == 200
    press(page, "Revoke")
    assert page.request.post("/v1/traces", headers=headers, data={}).status == 401


MARKUP = "\"'></textarea></title><img id=planted src=x onerror=alert(1)> [a](/b) **c** {{7*7}}"


def test_users_and_agents_text_stays_text(page, team, dev):
    shop = Shop(team.admin, dev, cases=1)
    [case] = shop.cases
    case |= {"expected": MARKUP, "input": {"question": MARKUP, "order": MARKUP, MARKUP: [MARKUP]}}
    case["evaluators"]["contains"] = [MARKUP]
    shop.sync()
    shop.review(team.writer, "request", case["id"], note=MARKUP)
    base = shop.experiment(lambda *_: None, 1, model=MARKUP)
    new = shop.experiment(lambda *_: "refuses", 1, git_branch=MARKUP)
    trace, call = Trace(time.time_ns()), ("1", MARKUP, {MARKUP: MARKUP})
    root = trace.agent(MARKUP, MARKUP, MARKUP, more={"user.id": MARKUP})
    trace.model([user(MARKUP)], assistant(MARKUP, call), root, name=MARKUP)
    trace.model(
        [user(MARKUP), assistant(MARKUP, call), result("1", MARKUP)], assistant(MARKUP), root
    )
    shop.traced.send(trace.spans)

    log_in(page.context, team.reviewer)
    run = pages.run(shop.agent, MARKUP)
    page.refusals.append(404)
    for url in (
        *(pages.runs(shop.agent), run, f"{run}/spans", f"/experiments?agent={shop.agent}"),
        *(pages.experiment(new), pages.comparison(base, new), pages.dataset(shop.dataset)),
        *(pages.case(shop.dataset, case["id"]), pages.run(shop.agent, f"no {MARKUP}")),
    ):
        page.goto(url)
        assert MARKUP in page.locator("main").text_content(), url
        assert page.locator("#planted, a[href='/b']").count() == 0, url


def test_no_page_is_wider_than_a_phone(page, shop, api):
    api.post("/api/agents", {"name": unique("an_agent_with_a_long_name" * 3)})
    log_in(page.context, api)
    page.set_viewport_size({"width": 360, "height": 740})
    for url in (
        *("/", pages.runs(shop.agent), pages.run(shop.agent, "chat-1"), pages.experiment(shop.new)),
        *(pages.comparison(shop.base, shop.new), pages.case(shop.dataset, "lost-kettle")),
        *("/settings/agents", "/docs/cases", "/api-reference"),
    ):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, url
