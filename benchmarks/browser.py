"""The rollout's page in Chromium: the CPU time of its thread, drawing included."""

import json
import shutil

from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import Cost, heading, row
from tests.view import samples


def _costs(page: Page, racks: int) -> dict[str, Cost]:
    earlier, later = samples.states_at([5000, 6200], *samples.large_site(racks))
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    costs: dict[str, Cost] = {}

    def record(work: str, selector: str, text: str) -> None:
        # Unlike a locator's search, this adds nothing to the time measured.
        shown = "([at, text]) => document.querySelector(at)?.textContent.includes(text)"
        page.wait_for_function(shown, arg=[selector, text], polling=50)
        page.evaluate(samples.DRAWN)
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        costs[work] = Cost(metrics["TaskDuration"] - sum(cost.seconds for cost in costs.values()))

    replies = samples.feed(page, earlier)
    record("opening", "h1", "nodes deployed")
    replies[0] = {"body": json.dumps(later)}
    record("an update of a fifth of the nodes", "#legend", "Deploying")
    replies[0] = {"status": 304}
    page.evaluate("document.getElementById('search').focus()")
    page.keyboard.insert_text("rack1")
    record("a filter", "#shown", " of ")
    return costs


def compare() -> None:
    heading("The Rollout tab, in CPU time")
    if not (chromium := shutil.which("chromium")):
        print("Left out: chromium is not on PATH.")
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        small, large = (_costs(browser.new_page(), racks) for racks in (25, 250))
    for work, cost in large.items():
        row(f"{work}, 10000 nodes", cost, "1000 nodes", small[work], 10)
