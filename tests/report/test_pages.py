"""The pages in a real Chromium, with names and values that a browser or a spreadsheet could take for code."""

import csv
import shutil

from playwright.sync_api import sync_playwright

from sim2real.cli import main
from sim2real.runs.jobs import JobRecord

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
NAME = "=1+1 <img src=x onerror=alert(1)> é#%41"
VALUES = ("</svg><script>alert(1)</script>", '@SUM(1);=2 "$\\frac{$" ${oc.env:HOME} 鸭')


def test_pages_show_everything_offline_and_text_stays_text(tmp_path, make_run, short_trials):
    sweep = tmp_path / "<b>sweep"
    run = make_run(sweep / NAME, score=0.6, overrides={"note": VALUES[0]}, push_speed=0.1)
    make_run(sweep / "other", overrides={"note": VALUES[1]}, push_speed=0.2)
    (sweep / "failed").mkdir()
    JobRecord(overrides={}, state="failed", error="-<i>why</i>").write(sweep / "failed")
    assert main(["report", str(run.path)]) == 0 and main(["report", str(sweep)]) == 0

    with (sweep / "report.csv").open(newline="", encoding="utf-8") as file:
        first, failed, other = csv.DictReader(file)
    assert (first["run"], failed["error"]) == (f"'{NAME}", "'-<i>why</i>")
    assert (first["override/note"], other["override/note"]) == (VALUES[0], f"'{VALUES[1]}")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page, requests, complaints = browser.new_page(viewport={"width": 400, "height": 800}), [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))

        def check(title, headings, figures):
            assert page.title() == page.inner_text("h1") == title
            assert [text.partition(":")[0] for text in page.locator("h2").all_inner_texts()] == headings
            assert page.locator("script, img, b, i").count() == 0
            assert [svg.bounding_box()["height"] > 50 for svg in page.locator("figure > svg").all()] == [True] * figures
            assert page.evaluate("document.documentElement.scrollWidth") <= 400

        page.goto((sweep / "report.html").as_uri())
        sections = ["Trained on, tested on", "Where each setting breaks", "Learning curves"]
        check("<b>sweep", ["Ranking", "Scorecards", *sections, "Runs"], 4)
        for rank, value in enumerate(VALUES, 1):
            assert f"note={value}" in page.locator("td").all_inner_texts()
            assert f"{rank}. note={value}" in page.locator("svg text").all_text_contents()

        page.get_by_role("link", name=NAME).click()
        page.wait_for_load_state()
        sections = ["Learning", "Reward terms", "Command tracking", "Gait", "Safe intervals", "Maps"]
        check(NAME, ["Scorecard", *sections, "Settings"], 7)
        assert page.locator(".warning", has_text="fell").count() == 0
        assert len(requests) == 2 and not complaints
