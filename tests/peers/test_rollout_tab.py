"""The rollout's page in Chromium: inside the real Airflow UI, as a file, and fed with states of the real engine."""

import json
import re
import shutil

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from shipyard_runtime import view
from tests.conftest import ROOT, absent
from tests.stack import Standalone
from tests.view import samples

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or absent("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content policy, or a request that leaves this machine."""
    trouble = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        outside = re.compile(r"^https?://(?!127\.0\.0\.1[:/])")
        context.route(outside, lambda route: (trouble.append(route.request.url), route.abort()))
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
        yield page
    assert trouble == []


def cell(page, name):
    return page.locator(f".cell[data-name={name}]")


def settled(page, script):
    """Its value, once that has held for five frames: racks that come into sight are laid out over several."""
    values = []
    while len(values) < 5 or values[-5:] != values[-1:] * 5:
        page.evaluate(samples.DRAWN)
        values.append(page.evaluate(script))
    return values[-1]


def is_dark(page):
    colour = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    return int(re.search(r"\d+", colour)[0]) < 128


class TestInAirflow:
    @pytest.fixture(scope="class")
    @staticmethod
    def stack(browser, tmp_path_factory):
        options = "--simulate", "--scenario", ROOT / "examples/scenario.yaml", "--speed", 1000
        with Standalone(tmp_path_factory.mktemp("tab") / "home", *options) as stack:
            stack.commit(ROOT / "examples/site", ROOT / "examples/gates")
            yield stack

    @pytest.fixture
    def ui(self, stack, page):
        page.goto(stack.env["AIRFLOW_UI_URL"])
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", stack.env["AIRFLOW_UI_PASSWORD"])
        page.click("[type=submit]")
        page.wait_for_url(lambda url: "/auth/" not in url)
        return stack.env["AIRFLOW_UI_URL"]

    def test_the_tab_follows_a_rollout_and_airflows_theme(self, stack, page, ui):
        action = stack.start_action("deploy_site")
        page.goto(f"{ui}/dags/deploy_site/runs/{action}")
        page.get_by_text("Rollout", exact=True).click()
        tab = page.frame_locator("iframe")
        expect(tab.locator("h1")).to_have_text("Waiting 9 of 14 nodes deployed")
        expect(tab.locator(".stamp")).to_have_text("SIMULATED")
        expect(tab.locator("#cause")).to_contain_text("Held up by approval go-rack02 before compute-nodes-2.")
        expect(tab.locator("#failures")).to_contain_text(re.compile("cmp13 failed in deploy.*could not be written"))
        expect(tab.locator(".card[data-name=compute-nodes-2]")).to_contain_text(re.compile("At a gate.*Needs 75%"))

        assert not is_dark(tab)
        page.get_by_role("button", name="User").click()
        page.get_by_role("menuitem", name="Appearance").click()
        page.get_by_role("menuitemradio", name="Dark").click()
        expect(tab.locator("html")).to_have_css("color-scheme", "dark")
        assert is_dark(tab)

        stack.cli(*tab.locator("#waiting code").inner_text().split()[1:])
        expect(tab.locator("h1")).to_have_text("Complete, with failures 13 of 14 nodes deployed")
        expect(tab.locator("#waiting")).to_be_hidden()
        expect(tab.locator("#timeline-note")).to_contain_text("Critical path: ntp-node, control-nodes, compute-nodes-")

        state = f"{ui}/shipyard/rollout/deploy_site/{action}/state"
        version = page.request.get(state).headers["etag"]
        assert page.request.get(state, headers={"If-None-Match": version}).status == 304
        assert page.request.get(state.replace("deploy_site", "test_site")).status == 404
        assert [requests.get(url, timeout=30).status_code for url in (state, state.removesuffix("state"))] == [401, 401]

    def test_runs_with_no_rollout_say_so(self, stack, page, ui):
        reply = page.goto(f"{ui}/shipyard/rollout/deploy_site/manual__2027-01-01T00%3A00%3A00/")
        assert reply.headers["content-security-policy"].startswith("default-src 'none';")
        expect(page.get_by_role("alert")).to_contain_text("This run is not a Shipyard action")
        page.goto(f"{ui}/shipyard/rollout/test_site/{stack.start_action('test_site')}/")
        expect(page.locator("h1")).to_contain_text("This action installs no nodes")
        expect(page.locator(".steps")).to_contain_text("test_releases")
        expect(page.locator("#rollout")).to_be_hidden()


def test_a_predictions_file_shows_hostile_text_as_text(page, tmp_path):
    view.write_page(tmp_path / "plan.html", samples.hostile_prediction())
    page.goto((tmp_path / "plan.html").as_uri())
    expect(page.locator(".stamp")).to_have_text("PREDICTION")
    assert page.title() == "Would fail: deploy_site"
    assert sorted(page.locator(".cell").all_inner_texts()) == sorted([samples.HOSTILE, "__proto__"])
    page.locator(".cell[data-tone=failed]").click()
    for part in "#cause", "#failures", "#notices", "#graph", ".rack h3", "#timeline", "#details":
        expect(page.locator(part)).to_contain_text(samples.HOSTILE)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert not is_dark(page)
    page.emulate_media(color_scheme="dark")
    assert is_dark(page)


def test_a_drain_blocker_counts_down_until_the_feed_is_lost(page):
    state = samples.blocked_drain()
    replies = samples.feed(page, state)
    expect(page.locator("#cause")).to_contain_text("Held up by w1 (draining).")
    expect(page.locator("#waiting")).to_contain_text(re.compile(r"w1 is draining49m5\ds left.*database-0"))
    expect(cell(page, "s1")).to_have_accessible_name("s1: not in this rollout")
    signs = page.locator(".cell").evaluate_all("all => all.map(each => getComputedStyle(each, '::before').content)")
    assert len(set(signs)) == 3

    replies[0] = {"status": 401}
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Sign in to Airflow again.*not been updated since"))
    expect(cell(page, "w1")).to_be_visible()

    steps = [{"name": "reinstall_groups", "state": "failed", "failure": "stopped by ops"}]
    replies[0] = {"json": {"steps": steps, "rollout": state["rollout"] | {"result": "failed", "makespan_s": 600}}}
    expect(page.locator("#cause")).to_have_text("Step reinstall_groups failed: stopped by ops")
    expect(page.locator(".card")).to_contain_text("Stopped")
    expect(page.locator("#waiting")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_keyboard_reaches_a_nodes_details_and_comes_back(page):
    samples.feed(page, samples.states_at([1], *samples.large_site(racks=5, size=3))[0])
    page.get_by_role("button", name="Skip to the nodes").press("Enter")
    expect(page.get_by_label("Filter nodes")).to_be_focused()
    page.locator("#legend button").last.focus()
    for key in "Tab", "ArrowDown", "ArrowRight", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#details")).to_be_focused()
    expect(page.locator("#details")).to_contain_text(re.compile("r1n1.*rack1.*group1.*role=compute"))
    page.keyboard.press("Escape")
    expect(cell(page, "r1n1")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#timeline button").first).to_be_focused()


def test_an_update_of_ten_thousand_nodes_keeps_the_readers_place(page):
    earlier, later = samples.states_at([5000, 6200], *samples.large_site())
    replies = samples.feed(page, earlier)
    expect(page.locator("h1")).to_contain_text("3,958 of 10,000 nodes deployed")
    replies[0] = {"status": 304}
    page.locator("#search").fill("rack1")
    expect(page.locator("#shown")).to_have_text("4,440 of 10,000")

    cell(page, "r120n7").focus()
    # The grid's own offset moves as racks out of sight get their size, while the browser holds the cell still.
    places = """() => {
        const [graph, racks, timeline] = document.querySelectorAll("#rollout .scroller");
        const top = (element) => Math.round(element.getBoundingClientRect().top);
        return [graph.scrollLeft, timeline.scrollTop, top(document.activeElement) - top(racks)];
    }"""
    page.evaluate("document.getElementById('timeline').scrollTop = 300")
    before = settled(page, places)
    replies[0] = {"body": json.dumps(later)}
    expect(page.locator("#legend")).to_contain_text("Deploying")

    assert settled(page, places) == before and all(before)
    expect(cell(page, "r120n7")).to_be_focused()
    expect(cell(page, "r120n7")).to_have_accessible_name("r120n7: deploying")
    expect(page.locator("#shown")).to_have_text("4,440 of 10,000")
    page.locator("#legend [data-name=failed]").click()
    expect(page.locator(".cell:visible span").first).to_have_text("r12n5")
