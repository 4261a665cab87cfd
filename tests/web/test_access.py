"""Every page and form, as every kind of visitor. A new one needs a line in PAGES or FORMS."""

import re

import pytest

from evalkit.gateway.web import actions, site
from tests.support.server import ADMIN_PASSWORD, unique
from tests.support.shop import Shop
from tests.support.team import PASSWORD, new_user

ADMIN = {"admin"}
WRITERS = ADMIN | {"writer"}
RUNNERS = WRITERS | {"reviewer"}
MEMBERS = RUNNERS | {"viewer"}
USERS = MEMBERS | {"stranger"}
OUTSIDERS = {"nobody", "agent token"}
ANYONE = USERS | OUTSIDERS

RUN = "/agents/{agent}/runs/{run_id}"
PAGES = {
    "/login": ANYONE,
    "/": USERS,
    "/runs": USERS,
    "/agents/{agent}/runs": MEMBERS,
    "/agents/{agent}/charts": MEMBERS,
    "/agents/{agent}/trend": MEMBERS,
    RUN: MEMBERS,
    f"{RUN}/steps": MEMBERS,
    f"{RUN}/trajectory": MEMBERS,
    f"{RUN}/draft": MEMBERS,
    f"{RUN}/spans": MEMBERS,
    "/agents/{agent}/traces/{trace_id}/spans/{span_id}": MEMBERS,
    f"{RUN}/files": MEMBERS,
    f"{RUN}/files/{{path}}": MEMBERS,
    f"{RUN}/files/{{path}}/preview": MEMBERS,
    "/experiments": USERS,
    "/experiments/new": USERS,
    "/experiments/{experiment_id}": MEMBERS,
    "/compare?id={base_id}&id={new_id}": MEMBERS,
    "/compare/{base_id}/{new_id}": MEMBERS,
    "/compare/{base_id}/{new_id}/runs/{base_run}/{run}": MEMBERS,
    "/datasets": USERS,
    "/datasets/{dataset}": USERS,
    "/datasets/{dataset}/changelog": USERS,
    "/datasets/{dataset}/cases/{case_id}": USERS,
    "/fixtures/{sha256}/{name}": USERS,
    "/review": USERS,
    "/settings": USERS,
    "/settings/users": ADMIN,
    "/settings/workspaces": USERS,
    "/settings/workspaces/{workspace}": USERS,
    "/settings/agents": USERS,
    "/settings/agents/{agent}": MEMBERS,
    "/settings/tokens": USERS,
    "/settings/judge": USERS,
    "/docs": ANYONE,
    "/docs/{name:path}": ANYONE,
    "/api-reference": ANYONE,
}

URL = "http://127.0.0.1:9/never-called"
SEEN = {"dataset": "{dataset}", "cases": '{"id": "{case_id}", "review_hash": "{review_hash}"}'}
CASE = {"dataset": "{dataset}", "case_id": "{case_id}"}
LABEL = {"experiment_id": "{experiment_id}", "run_id": "{run_id}"}
MEMBER = {"workspace": "{workspace}", "username": "{username}", "roles": "viewer"}
AGENT, USER = {"agent": "{agent}"}, {"username": "{username}"}
# Who may, the form, and their status where it is not 200.
FORMS = {
    "RequestReview": (USERS, SEEN),
    "Approve": ({"reviewer"}, SEEN),
    "RequestChanges": ({"reviewer"}, SEEN),
    "AddComment": (USERS, CASE | {"text": "Hm"}),
    "ResolveComment": ({"reviewer"}, CASE | {"id": "{comment}"}),
    "CreateDataset": (WRITERS, {"dataset": "{new}@{workspace}"}),
    "StartServerRun": (RUNNERS, {"selection.agent": "{agent}"}, 400, 409),
    "ResumeServerRun": (RUNNERS, {"experiment_id": "{experiment_id}"}, 400, 409),
    "CancelExperiment": (RUNNERS, {"experiment_id": "{experiment_id}"}, 200, 409),
    "SetLabel": (RUNNERS, LABEL | {"passed": "true"}),
    "DeleteLabel": (RUNNERS, LABEL),
    "CreateUser": (ADMIN, {"username": "{new}", "password": PASSWORD}),
    "SetPassword": (ADMIN, USER | {"password": PASSWORD}),
    "DisableUser": (ADMIN, USER),
    "EnableUser": (ADMIN, USER),
    "CreateWorkspace": (ADMIN, {"name": "{new}"}),
    "AddMember": (ADMIN, MEMBER),
    "RemoveMember": (ADMIN, MEMBER),
    "SetPromotionTarget": (ADMIN, {"workspace": "{workspace}", "target": ""}),
    "CreateAgent": (WRITERS, {"name": "{new}", "workspace": "{workspace}"}),
    "EditAgent": (WRITERS, AGENT | {"trajectory_source": "otel"}),
    "PushMapping": (WRITERS, AGENT | {"mapping": "openinference"}),
    "CreateToken": (WRITERS, AGENT),
    "RevokeToken": (USERS, {"id": "none"}, 404),
    "ArchiveAgent": (WRITERS, AGENT),
    "RestoreAgent": (WRITERS, AGENT),
    "AddProvider": (ADMIN, {"base_url": URL}),
    "RemoveProvider": (ADMIN, {"base_url": URL}),
    "SetDefaultJudge": (ADMIN, {"model": "small", "base_url": URL}),
    "ClearDefaultJudge": (ADMIN, {}),
}


def fill(text, names):
    values = names | {"new": unique("new")}
    return re.sub(r"\{(\w+)(:path)?\}", lambda found: str(values[found[1]]), text)


@pytest.fixture
def names(server, team, dev):
    shop = Shop(team.admin, dev, cases=2)
    base, new = (shop.experiment(lambda *_, f=flaw: f, 1) for flaw in ("refuses", None))
    case = shop.api.get(f"/api/datasets/{shop.dataset}/cases")["cases"][0]
    run, other = f"{new}-{case['id']}-1", new_user(server)
    span = shop.api.get(f"/api/agents/{shop.agent}/sessions/{run}/check")["spans"][0]
    comment = other.post(f"/api/datasets/{shop.dataset}/cases/{case['id']}/comments", {"text": "?"})
    return {
        "workspace": dev,
        "agent": shop.agent,
        "dataset": shop.dataset,
        "sha256": shop.sha256,
        "case_id": case["id"],
        "review_hash": case["review_hash"],
        "comment": comment["id"],
        "experiment_id": new,
        "base_id": base,
        "new_id": new,
        "run_id": run,
        "run": run,
        "base_run": f"{base}-{case['id']}-1",
        "username": other.username,
        "name": "sdk",
        "trace_id": span["trace_id"],
        "span_id": span["span_id"],
        "path": "none.txt",
        "agent token": shop.traced.token,
    }


@pytest.fixture
def tokens(team, names):
    logins = {kind: getattr(team, kind).login.token for kind in sorted(USERS)}
    return logins | {"nobody": None, "agent token": names["agent token"]}


def test_every_page_and_form_has_a_row():
    served = {(page.verb, page.path) for page in site.PAGES}
    posts = {("POST", path) for path in ("/login", "/logout", "/actions/{call}")}
    assert served == posts | {("GET", path.partition("?")[0]) for path in PAGES}
    assert set(FORMS) == actions.CALLS


def test_each_visitor_sees_the_pages_that_the_table_says(visit, names, tokens):
    wrong = []
    for page, allowed in PAGES.items():
        for kind, token in tokens.items():
            reply = visit(fill(page, names), token)
            to_login = reply.headers.get("location", "").startswith("/login")
            got = "login" if to_login else 200 if reply.is_redirect else reply.status_code
            wanted = "login" if kind in OUTSIDERS else 403
            if kind in allowed:
                wanted = 404 if "{path}" in page else 200
            if (
                got != wanted
                or "default-src 'none'" not in reply.headers["content-security-policy"]
            ):
                wrong.append(f"{page} as {kind}: {got}")
    assert not wrong, "\n".join(wrong)


def test_each_visitor_may_send_the_forms_that_the_table_says(visit, names, tokens):
    wrong = []
    for call, (allowed, form, *statuses) in FORMS.items():
        for kind, token in tokens.items():
            data = {name: fill(value, names) for name, value in form.items()}
            reply = visit(f"/actions/{call}", token, data)
            wanted = (statuses or [200]) if kind in allowed else [401 if kind in OUTSIDERS else 403]
            if reply.status_code not in wanted:
                wrong.append(f"{call} as {kind}: {reply.status_code} {reply.text[:200]}")
    assert not wrong, "\n".join(wrong)


def test_a_case_shows_no_results_of_agents_that_the_visitor_may_not_read(shop, team, visit):
    url = f"/datasets/{shop.dataset}/cases/lost-kettle"
    assert f"{shop.new}-lost-kettle-3" in visit(url, team.viewer.token).text
    assert shop.new not in visit(url, team.stranger.token).text


@pytest.mark.parametrize(
    "headers",
    [
        {"x_csrf_token": ""},
        {"x_csrf_token": "0" * 64},
        {"sec_fetch_site": "cross-site"},
        {"sec_fetch_site": "same-site"},
        {"origin": "http://elsewhere.example"},
        {"origin": "null"},
    ],
)
def test_a_form_that_our_page_did_not_send_changes_nothing(team, visit, headers):
    name = unique("agent")
    assert (
        visit("/actions/CreateAgent", team.writer.token, {"name": name}, **headers).status_code
        == 403
    )
    assert name not in [agent["name"] for agent in team.writer.get("/api/agents")["agents"]]


def test_the_cookie_opens_only_pages_and_their_forms(team, visit):
    assert visit("/api/whoami", team.writer.token).status_code == 401
    assert visit("/actions/SyncDatasets", team.writer.token, {}).status_code == 404


def test_another_site_cannot_log_a_visitor_in(visit):
    form = {"username": "admin", "password": ADMIN_PASSWORD}
    reply = visit("/login", None, form, origin="http://elsewhere.example")
    assert reply.status_code == 403
    assert "set-cookie" not in reply.headers


def test_the_cookie_is_kept_from_scripts_and_off_plain_http_once_there_is_tls(visit):
    form = {"username": "admin", "password": ADMIN_PASSWORD}
    reply = visit(
        "/login", None, form, origin="https://evalkit.example", sec_fetch_site="same-origin"
    )
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(reply.headers["set-cookie"].split("; "))


def test_login_never_leads_to_another_site(team, visit):
    for target in ("//a.example", "/%5Ca.example", "/%09/a.example", "https://a.example"):
        assert visit(f"/login?next={target}", team.viewer.token).headers["location"] == "/"


def test_logging_out_ends_that_login_and_no_other(server, team, visit):
    token = server.login(team.viewer.username, PASSWORD).login.token
    assert visit("/logout", token, {}).status_code == 200
    assert visit("/api/whoami", None, authorization=f"Bearer {token}").status_code == 401
    assert team.viewer.get("/api/whoami")["username"] == team.viewer.username


def test_an_exporter_with_a_wrong_path_is_refused_and_not_redirected(visit):
    assert [visit(path, None, {}).status_code for path in ("/", "/v1/traces/")] == [404, 404]
