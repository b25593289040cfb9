import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from headpose_server import viewer
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support.server import wait_until
from support.staged_service import Camera, head_at, staged_service, turned

from headpose.choices import State

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the viewer's tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page(viewport={"width": 900, "height": 620}) as opened:
        opened.set_default_timeout(60_000)
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert not errors


def slow_service(**options):
    """Drawing without a GPU is costly, so the camera is slow."""
    return staged_service(Camera(fps=5), **options)


def bright_pixels(page, selector):
    picture = Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("L")
    return np.asarray(picture)[40:] > 110


def test_it_shows_the_pose_and_loads_only_from_the_service(page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with slow_service() as service:
        service.estimator.heads = [head_at((10, -20, 800), turned(30, -5, 2))]
        page.goto(service.url)
        expect(page.locator("#state")).to_have_text("Tracking")
        expect(page.locator("#angles dd span")).to_have_text(["30.0", "\N{MINUS SIGN}5.0", "2.0"])
        expect(page.locator("#position dd span")).to_have_text(["10", "\N{MINUS SIGN}20", "800"])
        expect(page.locator("#rate")).to_have_text("5")
        expect(page.locator("#latency")).to_have_text(re.compile(r"\d"))
        wait_until(lambda: bright_pixels(page, "#depth").mean() > 0.3)
    assert requested and all(url.startswith(service.url) for url in requested)


def test_the_head_tilts_as_a_reflection_does(page):
    def lean():
        rows, columns = np.nonzero(bright_pixels(page, "#head"))
        return np.corrcoef(-rows, columns)[0, 1] if len(rows) > 1000 else 0

    with slow_service() as service:
        page.goto(service.url)
        # Positive roll is towards the user's left shoulder, which a mirror shows on the left.
        service.estimator.heads = [head_at(rotation=turned(roll=45))]
        wait_until(lambda: lean() < -0.15)
        service.estimator.heads = [head_at(rotation=turned(roll=-45))]
        wait_until(lambda: lean() > 0.15)


def test_states_are_plain_words_and_text_stays_text(page):
    with slow_service() as service:
        service.estimator.heads = []
        page.goto(service.url)
        expect(page.locator("#state")).to_have_text("Looking for a head")
        expect(page.locator("#recentre")).to_be_disabled()
        service.estimator.state = State.TOO_CLOSE
        expect(page.locator("#notice")).to_contain_text("Move back")
        service.camera.name = "<b>camera</b>"
        service.camera.fault = RuntimeError("reopen")
        expect(page.locator("#source")).to_contain_text("<b>camera</b>")
        service.camera.plugged = False
        expect(page.locator("#state")).to_have_text("No camera")
        expect(page.locator("#notice")).to_contain_text("plug the stand-in in")


def test_the_controls_act_on_the_service(page):
    with slow_service() as service:
        service.estimator.heads = [head_at(rotation=turned(yaw=30))]
        page.goto(service.url)
        page.click("#recentre")
        expect(page.locator("#angles dd span").first).to_have_text("0.0")
        page.click("#undo")
        expect(page.locator("#angles dd span").first).to_have_text("30.0")
        page.fill("#smoothing", "3")
        wait_until(lambda: service.estimator.smoothing == 3)


def test_it_reconnects_by_itself(page):
    with slow_service() as service:
        page.goto(service.url)
        expect(page.locator("#state")).to_have_text("Tracking")
    expect(page.locator("#state")).to_have_text("Reconnecting")
    with slow_service(port=service.port):
        expect(page.locator("#state")).to_have_text("Tracking")


def test_a_token_comes_from_the_link_or_the_form(page):
    with slow_service(token="sesame") as service:
        page.goto(service.url)
        page.fill("#token", "sesame")
        page.press("#token", "Enter")
        expect(page.locator("#state")).to_have_text("Tracking")
        page.evaluate("sessionStorage.clear()")
        page.goto("about:blank")
        page.goto(f"{service.url}/#token=sesame")
        expect(page.locator("#state")).to_have_text("Tracking")
        assert "sesame" not in page.url


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    with slow_service() as service:
        page.goto(service.url)
        expect(page.locator("#state")).to_have_text("Tracking")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for panel in page.locator("section").all():
            assert panel.bounding_box()["width"] > 320


def test_pictures_are_made_only_on_request(monkeypatch):
    made = []
    monkeypatch.setattr(viewer, "_picture", lambda update, side: made.append(side) or b"")
    with staged_service() as service, service.connect("/ws/viewer") as client:
        client.send("320")
        client.recv(30)
        wait_until(lambda: service.metric("frames_total") > 20)
    assert made == [320]


def test_the_documented_javascript_client_works_from_an_allowed_origin(page):
    text = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
    script = re.search(r"```js\n(.*?)```", text, re.DOTALL)[1]
    # The other site is a second service's page, without the policy that keeps it to itself.
    with slow_service() as site, slow_service(allow_origin=[site.url]) as service:
        service.estimator.heads = [head_at(rotation=turned(30, 20, 10), id=7)]
        with page.context.browser.new_page(bypass_csp=True) as app:
            app.goto(f"{site.url}/healthz")
            with app.expect_console_message(lambda line: line.type == "log") as printed:
                app.add_script_tag(content=script.replace(":8000", f":{service.port}"))
            assert printed.value.text == "7 30 20 10"
