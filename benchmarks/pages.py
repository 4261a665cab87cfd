"""How long the web UI's pages take: python -m benchmarks.pages [--runs N] [--postgresql]"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack

import httpx

from benchmarks.runs import wait_for_index
from evalkit.client import pages
from evalkit.gateway.web.protection import COOKIE
from tests.support import browser, postgresql
from tests.support.server import Server, eventually
from tests.support.shop import Shop, long_run

CASES, STEPS, ROUNDS = 200, 2000, 9


def fill(api, runs):
    api.post("/api/workspaces", {"name": "dev"})
    api.post("/api/workspaces/dev/members", {"username": "admin", "roles": ["reviewer"]})
    shop = Shop(api, "dev", CASES)
    shop.traffic(runs, days=30)
    shop.traced.send(long_run("long", STEPS).spans)
    shop.base, shop.new = shop.two_experiments()
    shop.review(api, "request", *(case["id"] for case in shop.cases))
    eventually(lambda: shop.traced.totals()["runs"] > runs + 6 * CASES, 600)
    return shop


def addresses(shop):
    runs, comparison = pages.runs(shop.agent), pages.comparison(shop.base, shop.new)
    return {
        "Home": "/",
        "Home: an agent's trend": f"/agents/{shop.agent}/trend",
        "Runs": runs,
        "Runs: the charts": f"/agents/{shop.agent}/charts",
        "Runs, searched": f"{runs}?q=teapot+pieces",
        "Runs, filtered": f"{runs}?status=error&user=customer-7",
        "A run": pages.run(shop.agent, "chat-5"),
        "A run's spans": pages.run(shop.agent, "chat-5") + "/spans",
        "Experiments": "/experiments",
        f"An experiment of {CASES} cases x 3": pages.experiment(shop.new),
        "A comparison": comparison,
        "Two runs": f"{comparison}/runs/{shop.base}-return-rug-1/{shop.new}-return-rug-1",
        "A dataset": pages.dataset(shop.dataset),
        "A case": pages.case(shop.dataset, "lost-kettle"),
        "The review queue": "/review",
        "Settings": f"/settings/agents/{shop.agent}",
        "Docs": "/docs/cases",
        f"A run of {STEPS:,} steps": pages.run(shop.agent, "long"),
        "Its other steps": pages.run(shop.agent, "long") + "/steps?offset=150",
        "Its spans": pages.run(shop.agent, "long") + "/spans",
    }


def report(name, load):
    taken = []
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        load()
        taken.append((time.perf_counter() - start) * 1000)
    print(f"{name:<44} {statistics.median(taken[1:]):>9.0f} {taken[0]:>9.0f}", flush=True)


def measure(api, shop):
    print(f"{'Served, ms':<44} {'median':>9} {'first':>9}")
    with httpx.Client(base_url=api.url, cookies={COOKIE: api.login.token}, timeout=60) as http:
        for name, url in addresses(shop).items():
            report(name, lambda url=url: http.get(url).raise_for_status())
    if not browser.program():
        print(f"{browser.NO_BROWSER}, so the time to open a page is not measured.")
        return
    print("\nOpened and painted in Chromium, ms")
    with browser.chromium() as chromium:
        page = chromium.new_page(base_url=api.url)
        browser.log_in(page.context, api)

        def paint(url):
            page.goto(url)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

        for name in ("Runs", "A run", f"A run of {STEPS:,} steps"):
            report(name, lambda name=name: paint(addresses(shop)[name]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        database_url = None
        if options.postgresql:
            database_url = stack.enter_context(postgresql.running_cluster()).new_database()
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Server(folder, database_url))
        shop = fill(server.login(), options.runs)
        wait_for_index(server, options.runs)
        measure(shop.api, shop)


if __name__ == "__main__":
    main()
