"""`play` in a real Chromium, as a user works it."""

import io
import math
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import pytest
from browser import DESKTOP, PATIENCE, PHONE, new_page
from made_policies import head_follower, with_role
from PIL import Image

from sim2real.play.viewer import Viewer


def until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


@contextmanager
def serving(live):
    done = threading.Event()
    with closing(Viewer(live, "127.0.0.1", 0)) as viewer:
        thread = threading.Thread(target=viewer.run, args=(done.is_set,))
        thread.start()
        try:
            yield viewer.url
        finally:
            done.set()
            thread.join()


@pytest.fixture
def served(make_live):
    moves = [with_role("sitstand", content=head_follower()), with_role("skill", 1.0, content=head_follower())]
    with serving(live := make_live("randomization.vin_min=3.7", others=moves)) as url:
        yield live, url


def pixels_of(page):
    hidden = ".mantine-Notification-root {display: none}"  # It warns of drawing without a GPU.
    return np.array(Image.open(io.BytesIO(page.screenshot(style=hidden))).convert("RGB"), int)


def feathers(pixels):
    return (pixels[..., 1] > 130) & (pixels[..., 1] - pixels[..., 2] > 50) & (pixels[..., 0] - pixels[..., 1] < 30)


@pytest.mark.parametrize("width", [PHONE, 800])
def test_a_small_screen_shows_the_whole_robot(served, width):
    def is_whole():
        """From the top of its head to its feet, and from its tail to its beak."""
        rows, columns = np.nonzero(feathers(pixels_of(page)))
        return len(rows) > 1500 and rows.min() > 5 and np.ptp(rows) > 100 and np.ptp(columns) > 0.45 * np.ptp(rows)

    with new_page(width) as page:
        page.goto(served[1])
        page.get_by_label("Pause").wait_for()
        until(is_whole)


def test_at_a_standstill_the_page_is_labelled_and_its_plots_are_flat(served):
    rows = """c => {
        const d = c.getContext("2d").getImageData(0, 0, c.width, c.height).data, rows = [];
        for (let k = 0; k < d.length; k += 4)
            if (d[k] < 9 && Math.abs(d[k + 2] - 178) < 9) rows.push(Math.floor(k / 4 / c.width));
        return rows;
    }"""
    live, url = served
    with new_page(DESKTOP) as page:
        page.goto(url)
        until(lambda: live.time > 2 and page.title().endswith("sim2real"))
        assert page.title() == "velocity, made_sitstand, made_skill - sim2real"
        until(lambda: page.locator(".uplot canvas").nth(1).evaluate(rows))
        heights = np.percentile(page.locator(".uplot canvas").nth(1).evaluate(rows), [5, 95])  # of the turn's curve
        assert np.ptp(heights) < 10  # of 130 pixels
        markers = page.locator(".uplot").first.locator(".u-marker").all()
        assert len({marker.evaluate("m => m.style.borderColor") for marker in markers if marker.is_visible()}) == 4
        assert re.fullmatch(r"forward \S+, left \S+, turn \S+", box_of(page, "Real speed").input_value())
        box_of(page, "Battery [V]").fill("3.7")
        until(lambda: live.voltage < 3.75)


def test_a_stand_is_drawn_until_it_lets_go(make_live):
    def rod():
        above = pixels_of(page)[:120, 400:850]
        return ((above.max(axis=2) < 150) & (np.ptp(above, axis=2) < 15)).sum()

    with serving(make_live("harness=stand", "harness.hang_s=null")) as url, new_page(DESKTOP) as page:
        page.goto(url)
        page.get_by_label("Pause").wait_for()
        until(lambda: rod() > 300)
        page.get_by_role("button", name="Let go").dispatch_event("click")
        until(lambda: rod() < 30)


def box_of(page, label):
    return page.get_by_text(label, exact=True).locator("xpath=../../..").locator("input:not([type=hidden])")


def test_every_control_reaches_the_robot_and_the_page_shows_it(served):
    live, url = served
    with new_page(DESKTOP) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)

        box = partial(box_of, page)

        def sent():
            """viser's page keeps only the last change to any control within 50 ms. Its timer fires before this one."""
            page.evaluate("new Promise(resolve => setTimeout(resolve, 120))")

        def click(name):
            page.get_by_role("button", name=name, exact=True).dispatch_event("click")
            sent()

        page.get_by_label("Pause").dispatch_event("click")
        sent()
        settings = {"Forward [m/s]": 0.2, "Left [m/s]": -0.1, "Turn [rad/s]": 1.0, "head_yaw": 0.8, "Push [m/s]": 1.5}
        settings |= {"Battery [V]": 6.5, "Joint friction [x]": 1.5, "Backlash [±deg]": 2.0}
        for label, value in settings.items():
            box(label).fill(str(value))
            sent()
        until(
            lambda: live.parameters == pytest.approx({"vin": 6.5, "friction_scale": 1.5, "backlash": math.radians(2)})
        )
        assert (live.twist.tolist(), live.head.tolist()) == ([0.2, -0.1, 1.0], [0, 0, 0.8, 0])

        click("Reset")
        until(lambda: box("Status").input_value().startswith("up, 0.0 s"))
        assert live.time == 0.0
        click("Back")  # During a pause a push is refused.
        box("Forward [m/s]").fill("9")
        box("Forward [m/s]").blur()
        until(lambda: box("Forward [m/s]").input_value() == "0.5")
        assert not live.sim.arrays.qvel.numpy().any() and box("Policy").input_value().startswith("velocity")
        box("Forward [m/s]").fill("0.2")
        sent()
        assert feathers(pixels_of(page)).sum() > 2000

        click("Sit down")
        click("made_skill")
        until(lambda: box("Refused").input_value() == "the robot is seated")
        click("Stand up")
        click("made_skill")
        until(lambda: box("Refused").input_value() == "the rise is not over")
        click("Reset")

        page.get_by_label("Pause").dispatch_event("click")
        until(lambda: abs(live.sim.sensors.true_joint_pos.numpy()[0, 7] - 0.8) < 0.1)
        click("Back")
        until(lambda: box("Status").input_value().startswith("fallen"))
        assert live.qpos[0] < -0.05 and ", 6." in box("Status").input_value()
        coloured = """c => c.getContext("2d").getImageData(0, 0, c.width, c.height).data
            .filter((v, k, d) => k % 4 == 2 && v > d[k - 2] + 100).length"""
        curves = [canvas.evaluate(coloured) for canvas in page.locator(".uplot canvas").all()]
        assert len(curves) == 3 and min(curves) > 100

        click("Restore defaults")
        until(lambda: live.parameters["vin"] == pytest.approx(7.4))
        click("Stop")
        until(lambda: not live.twist.any() and not live.head.any())
        page.get_by_role("combobox").evaluate("box => box.scrollIntoView()")  # Its list opens only in sight.
        page.get_by_role("combobox").dispatch_event("click")
        page.get_by_role("option", name="daemon").dispatch_event("click")
        until(lambda: live.daemon)
    assert not errors
    assert all(request.removeprefix("blob:").startswith(url) for request in requests)


def test_the_command_serves_on_loopback_beside_a_taken_port_and_ends_cleanly(tmp_path):
    (tmp_path / "policy.onnx").write_bytes(head_follower())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = [sys.executable, "-m", "sim2real", "play", str(tmp_path), "--port", str(port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout.readline().split()[1]
                assert url.startswith("http://127.0.0.1:") and not url.endswith(f":{port}")
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
                    assert b"<html" in page.read()
            finally:
                process.send_signal(signal.SIGTERM)
            assert "Traceback" not in process.communicate()[1] and process.returncode == 0
