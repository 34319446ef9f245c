import os
import shutil

import gymnasium
import pytest
from gymnasium import spaces

import resonant
from resonant.reports import play
from resonant.reports.text import shortened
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
    monkeypatch.setattr(play, "EPISODES", (3, 10))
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
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}


def test_a_reader_can_replay_sort_filter_and_change_the_map(opened):
    agent = resonant.Falcon("minefield", seed=0)
    agent.insert_rules("IF sonar_front >= 1 THEN forward\nIF bearing = ahead THEN forward").learn(episodes=400)
    page = opened(agent)

    picture = page.locator("#picture")
    first = picture.get_attribute("src")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
    page.click("#forward")
    assert page.inner_text("#counter").startswith("Step 1 of") and picture.get_attribute("src") != first
    title = page.inner_text("#title")
    assert title in page.inner_text("#decider") or page.inner_text("#reasons li").startswith(title)
    page.keyboard.press("ArrowLeft")
    assert picture.get_attribute("src") == first
    page.select_option("#speed", "30")
    page.focus("#forward")
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Space")
    page.wait_for_selector("#title:has-text('with a return of')")
    assert page.evaluate("scrollY") == scrolled

    for descending in (True, False):
        page.click("th:has-text('Share')")
        shares = [float(text[:-1]) for text in page.locator("#rules td:last-child").all_inner_texts()]
        assert shares == sorted(shares, reverse=descending) and max(shares) > 0
    page.fill("#filter", "bearing = behind ")
    assert 0 < page.locator("#rules tbody tr:visible").count() < len(shares)
    page.fill("#filter", "no such thing")
    assert page.is_visible("#nothing")
    page.click("#back")
    page.locator("#why a:visible").first.click()
    assert page.is_visible("#lines .found") and page.input_value("#filter") == ""

    names = page.locator("#map .name").all_text_contents()
    page.select_option("#axes", "1")
    assert page.locator("#map .name").all_text_contents() != names
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#axes") == "0") == (page.locator("#map .name").all_text_contents() == names)


def test_a_phone_shows_the_verdict_first_and_the_controls_with_the_picture(opened):
    page = opened(resonant.SoftFalcon("MountainCar-v0", seed=0, max_episode_steps=20).learn(1500))
    page.set_viewport_size({"width": 390, "height": 720})
    page.evaluate("dispatchEvent(new Event('resize'))")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.inner_text(".verdict") == "No better than random play"
    assert page.locator("#habits .bars > div").first.bounding_box()["y"] < 600
    assert page.locator("#picture").bounding_box()["y"] - page.locator("#play").bounding_box()["y"] < 200
    assert page.evaluate("lines.offsetWidth <= lines.parentNode.clientWidth")
    lengths = [bar.bounding_box()["width"] for bar in page.locator("#values i").all()]
    assert float(page.inner_text("#values b")) < 0 and lengths == sorted(lengths, reverse=True)
    page.locator("#map .surface").dispatch_event("pointerdown", {"clientX": 0, "clientY": 0})
    assert page.inner_text("#readout").startswith("Where position = ")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


@pytest.mark.parametrize("playing", [True, False])
def test_markup_in_names_stays_text(opened, playing):
    env = gymnasium.wrappers.TimeLimit(Noise(spaces.Box(0, 1, (3,)), spaces.Discrete(3)), 5)
    features = [name[:40] for name in MARKUP]
    text = f'IF "{features[2]}" > 0.5 THEN 0\nIF "{features[0]}" > 0.5 THEN 1\nELSE 2'
    rules = resonant.RuleList.parse(text, env, feature_names=features, action_names=MARKUP)
    page = opened(rules, env if playing else None)
    page.hover("#map .surface")
    assert page.evaluate("window.broken") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert sorted(page.locator("#state p span").all_text_contents()) == sorted(features)
    assert page.locator("#legend span").all_text_contents()[:3] == [shortened(name, 40) for name in MARKUP]
    assert page.locator("#lines code").all_text_contents() == [rules.line(rule) for rule in rules.rules]
    assert page.inner_text("#title") in MARKUP
