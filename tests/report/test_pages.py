"""The pages in a real Chromium, with names and values that a browser or a spreadsheet could take for code."""

import csv
import json

from browser import PHONE, new_page, rows_of

from sim2real.cli import main
from sim2real.evaluate.stress import StressResult
from sim2real.report.robustness import write_stress_page
from sim2real.runs.jobs import JobRecord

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

    with new_page(PHONE) as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))

        def check(title, headings, figures):
            assert page.title() == page.inner_text("h1") == title
            assert [text.partition(":")[0] for text in page.locator("h2").all_inner_texts()] == headings
            assert page.locator("script, img, b, i").count() == 0
            assert [svg.bounding_box()["height"] > 50 for svg in page.locator("figure > svg").all()] == [True] * figures
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE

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


def test_a_stress_page_names_the_weak_spot_and_marks_where_the_test_ended(tmp_path, make_run):
    """The robot falls on a low battery. With more friction it stays up and does not move, and that is nearer."""
    run = make_run(tmp_path / "run")
    stress = json.loads(run.stress.read_text())
    axis = {"trained": None, "error": [0.1] * 4, "score": [0.9] * 4, "falls": [0] * 4}
    stress |= {"maps": [], "servos": [{"servo": "left_knee", "rms_a": 0.4, "peak_rad_s2": 300.0}]}
    stress["axes"] = {
        "vin": axis | {"values": [4, 6, 7, 10], "nominal": 7, "safe": [6, 10], "falls": [1, 0, 0, 0]},
        "friction_scale": axis | {"values": [0, 1, 1.5, 4], "nominal": 1, "safe": [0, 1], "error": [0.1, 0.1, 1, 1]},
    }
    write_stress_page(tmp_path / "stress.html", StressResult.model_validate(stress), "run")
    with new_page(PHONE) as page:
        page.goto((tmp_path / "stress.html").as_uri())
        first = page.locator("p").first.inner_text()
        assert "narrowest margin is in servo friction" in first and "at 1.5 it stays up but no longer" in first
        assert [row[1:3] for row in rows_of(page.locator("table").first)[1:]] == [
            ["friction_scale", "0 to 1"],
            ["vin", "6 to 10 (end of test)"],
        ]
        assert "_" not in "".join(rows_of(page.locator("table").nth(1))[0])
