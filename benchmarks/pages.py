"""The web UI's pages on a team's usual data, as they are served and as Chromium opens them."""

from benchmarks.common import Bench
from evalkit.client import pages
from tests.support import browser
from tests.support.shop import Shop, long_run


def fill(bench):
    api = bench.api
    api.post("/api/workspaces", {"name": "dev"})
    api.post("/api/workspaces/dev/members", {"username": "admin", "roles": ["reviewer"]})
    shop = Shop(api, "dev", bench.scaled(200))
    shop.traffic(bench.scaled(2000), days=30)
    shop.traced.send(long_run("long", 2000).spans)
    shop.base, shop.new = shop.two_experiments()
    shop.review(api, "request", *(case["id"] for case in shop.cases))
    return shop


def addresses(shop):
    comparison = pages.comparison(shop.base, shop.new)
    return {
        "home": "/",
        "runs": pages.runs(shop.agent),
        "a run": pages.run(shop.agent, "chat-5"),
        "a run of 2,000 steps": pages.run(shop.agent, "long"),
        "experiments": "/experiments",
        f"an experiment of {len(shop.cases):,} cases x 3": pages.experiment(shop.new),
        "a comparison": comparison,
        "two runs": f"{comparison}/runs/{shop.base}-return-rug-1/{shop.new}-return-rug-1",
        "a dataset": pages.dataset(shop.dataset),
        "a case": pages.case(shop.dataset, "lost-kettle"),
        "the review queue": "/review",
        "docs": "/docs/cases",
    }


def in_chromium(bench, urls):
    with browser.chromium() as chromium:
        page = chromium.new_page(base_url=bench.api.url)
        browser.log_in(page.context, bench.api)

        def paint(url):
            page.goto(url)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

        for name, url in urls.items():
            bench.time(f"painted: {name}", lambda url=url: paint(url))


def main():
    with Bench(__doc__) as bench:
        urls = addresses(fill(bench))
        for name, url in urls.items():
            bench.time(f"served: {name}", bench.page(url))
        if browser.program():
            in_chromium(bench, urls)
        else:
            print(f"{browser.NO_BROWSER}, so the time to open a page is not measured.")


if __name__ == "__main__":
    main()
