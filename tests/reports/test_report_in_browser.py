import os
import shutil

import gymnasium
import pytest
from gymnasium import spaces

import resonant
from resonant.reports import replay, rule_table, survey
from toy_tasks import Noise

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
MARKUP = ["</script><script>window.broken=1</script>", '<img src=x onerror="window.broken=1">', "<!--<script>&amp;"]


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Opens a report offline, and fails the test on any error in the page or request from it."""
    for module in (survey, replay, rule_table):
        monkeypatch.setattr(module, "SECONDS", 1000)
    monkeypatch.setattr(survey, "EPISODES", 10)
    path, complaints, requests = tmp_path / "report.html", [], []
    page = browser.new_page(offline=True)
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(policy, env=None):
        resonant.report(policy, path, env)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def test_a_reader_can_replay_sort_filter_and_change_the_map(opened):
    agent = resonant.Falcon("minefield", seed=0)
    agent.insert_rules("IF sonar_front >= 1 THEN forward\nIF bearing = ahead THEN forward").learn(episodes=400)
    page = opened(agent)

    picture = page.locator("#picture")
    first = picture.get_attribute("src")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
    page.click("#forward")
    assert page.inner_text("#counter").startswith("Step 1 of") and picture.get_attribute("src") != first
    assert f"THEN {page.inner_text('#values .chosen span')}" in page.inner_text("#fired .lit")
    page.keyboard.press("ArrowLeft")
    assert picture.get_attribute("src") == first
    page.select_option("#speed", "30")
    page.click("#play")
    page.wait_for_selector("#values .ending")
    assert page.inner_text("#play") == "Play"

    standings = ["overruled" if standing.overruled else "kept" for standing in agent.standings()]
    assert page.locator("#rules .tag").all_inner_texts()[:3] == [*standings, "learnt"]
    for descending in (True, False):
        page.click("th:has-text('Fires')")
        shares = [float(text[:-1]) for text in page.locator("#rules td:last-child").all_inner_texts()]
        assert shares == sorted(shares, reverse=descending) and max(shares) > 0
    page.fill("#filter", "bearing = behind ")
    assert 0 < page.locator("#rules tbody tr:visible").count() < len(shares)

    names = page.locator("#map .name").all_text_contents()
    page.select_option("#axes", "1")
    assert page.locator("#map .name").all_text_contents() != names


@pytest.mark.parametrize("playing", [True, False])
def test_markup_in_names_stays_text(opened, playing):
    env = gymnasium.wrappers.TimeLimit(Noise(spaces.Box(0, 1, (3,)), spaces.Discrete(3)), 5)
    features = [name[:40] for name in MARKUP]
    text = f'IF "{features[2]}" > 0.5 THEN 0\nIF "{features[0]}" > 0.5 THEN 1\nELSE 2'
    rules = resonant.RuleList.parse(text, env, feature_names=features, action_names=MARKUP)
    page = opened(rules, env if playing else None)
    page.hover("#map .surface")
    assert page.evaluate("window.broken") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 1)
    assert page.locator("#state span").all_text_contents() == features
    assert page.locator("#legend span").all_text_contents() == MARKUP
    assert page.locator("#rules .rule").all_text_contents() == [rules.line(rule) for rule in rules.rules]
    assert page.locator("#fired .lit").count() == 1
