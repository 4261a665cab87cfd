import httpx
import pytest

from evalkit.gateway.web.protection import COOKIE, csrf_token
from tests.support import browser
from tests.support.shop import Shop


@pytest.fixture
def shop(server, team):
    """Shared between tests, with traffic and two experiments. To change it, make a new one."""
    if not hasattr(server, "shop"):
        server.shop = Shop(team.admin, team.workspace())
        server.shop.traffic(30)
        server.shop.base, server.shop.new = server.shop.two_experiments()
    return server.shop


@pytest.fixture
def visit(server):
    """A request as the page's script sends it, with `data` for a form."""

    def send(url, token, data=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if token:
            headers["cookie"] = f"{COOKIE}={token}"
        if data is None:
            return http.get(url, headers=headers)
        headers.setdefault("x-csrf-token", csrf_token(token or ""))
        return http.post(url, data=data, headers=headers)

    with httpx.Client(base_url=server.url, verify=False) as http:
        http.cookies.jar.set_cookie = lambda cookie: None
        yield send


# Not for the session, since Playwright holds an event loop in this thread while it runs.
@pytest.fixture(scope="module")
def chromium():
    if not browser.program():
        pytest.skip(browser.NO_BROWSER)
    with browser.chromium() as running:
        yield running


@pytest.fixture
def page(chromium, server):
    """Any console error fails the test, but for the statuses that it adds to `page.refusals`."""
    context = chromium.new_context(base_url=server.url)
    page, errors = context.new_page(), []
    page.refusals = []
    page.set_default_timeout(20_000)
    page.on("console", lambda said: said.type == "error" and errors.append(said.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    context.close()
    assert [e for e in errors if not any(f"status of {n}" in e for n in page.refusals)] == []
