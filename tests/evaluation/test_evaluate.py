"""The command, on saved poses whose errors are known exactly."""

import csv
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.biwi_sequences import cut_short, depth_file, saved_head, write_sequence

from headpose.errors import InputError
from headpose.evaluation import SavedPoses, evaluate_sequences
from headpose.evaluation.limits import parse_requirements, parse_thresholds

AWKWARD = "=<i>b&"
# Millimetres and degrees of error, or None for a miss.
OFFSETS = {
    "01": {3: (2, 3), 4: (4, 3), 50: (12, 9), 90: None},
    AWKWARD: {7: (26, 18), 60: None},
}


@pytest.fixture
def arguments(tmp_path):
    lines = []
    for name, offsets in OFFSETS.items():
        write_sequence(tmp_path / "data" / name, offsets)
        for number, offset in offsets.items():
            heads = [saved_head(number, *offset)] if offset else []
            lines.append(json.dumps({"sequence": name, "frame": number, "heads": heads}))
    (tmp_path / "poses.jsonl").write_text("\n".join(lines))
    return "evaluate", tmp_path / "data", "--poses", tmp_path / "poses.jsonl"


def test_json_pools_frames_and_states_its_mode(cli, arguments):
    done = cli(*arguments, "--json", "--thresholds-mm", "13, 2.5", "--thresholds-deg", "4")
    assert (done.returncode, done.stderr) == (0, "")
    summary = json.loads(done.stdout)
    expected = {"frames": 6, "missed": 2, "ok": 0.5, "position_mm": 11, "geodesic_deg": 8.25}
    expected |= {"axis_deg": 2.75, "mode": "saved poses from poses.jsonl", "complete": True}
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert summary["within"] == {
        "position_mm": {"2.5": 1 / 6, "13": 3 / 6},
        "axis_deg": {"4": 3 / 6},
        "geodesic_deg": {"4": 2 / 6},
    }
    assert [(each["name"], each["ok"]) for each in summary["sequences"]] == [
        ("01", 0.75),
        (AWKWARD, 0),
    ]


def test_an_unmet_limit_sets_the_exit_status_and_the_table_is_still_printed(cli, arguments):
    assert cli(*arguments, "--require", "ok>=0.5", "--require", "missed<=2").returncode == 0
    done = cli(*arguments, "--require", "ok>=0.5,position_mm<=10")
    assert (done.returncode, done.stderr) == (3, "limit not met: position_mm<=10, got 11\n")
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["Mode:", "saved", "poses", "from", "poses.jsonl"] in rows
    assert ["all", "6", "2", "11.00", "8.25", "2.75", "50.0%"] in rows
    assert ["30", "mm", "66.7%"] in rows


def test_each_form_of_limit(arguments):
    errors = evaluate_sequences(arguments[1], SavedPoses(arguments[3])).errors
    outcomes = {"ok=50%": True, "ok > 0.5": False, "OK=0.6": False, "axis_deg=3": True}
    outcomes |= {"missed=0": False, "frames=5": True}
    outcomes |= {"position_mm@5>=.33": True, "position_mm@5=34%": False}
    met = [each.check(errors)["met"] for each in parse_requirements(list(outcomes))]
    assert met == list(outcomes.values())
    all_missed = {name: error[-1:] for name, error in errors.items()}
    assert not parse_requirements(["position_mm<=1000"])[0].check(all_missed)["met"]


@pytest.mark.parametrize("text", ["", "ok", "speed<3", "ok>=95", "x_mm<5%", "ok@3>0", "ok>nan"])
def test_a_limit_that_makes_no_sense_is_refused(text):
    with pytest.raises(InputError):
        parse_requirements([text])


@pytest.mark.parametrize("text", ["", "ten", "0", "-5", "nan", "1," * 101])
def test_thresholds_that_make_no_sense_are_refused(text):
    with pytest.raises(InputError, match="thresholds must be"):
        parse_thresholds(text)


def test_per_frame_rows_hold_the_errors_and_can_be_scored_again(cli, arguments, tmp_path):
    table = tmp_path / "errors.csv"
    first = json.loads(cli(*arguments, "--json", "--per-frame", table).stdout)
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["frame"] + row["found"] + row["ok"] for row in rows[2:5]] == ["5011", "9000", "710"]
    assert float(rows[2]["error_x_mm"]) == pytest.approx(12, abs=1e-4)
    assert float(rows[2]["error_roll_deg"]) == pytest.approx(9, abs=1e-4)
    assert (rows[3]["error_position_mm"], rows[3]["true_y_mm"]) == ("", "-20.0")
    assert rows[4]["sequence"] == f"'{AWKWARD}"
    again = evaluate_sequences(arguments[1], SavedPoses(table)).summary()
    assert again["within"] == first["within"]
    assert again["geodesic_deg"] == pytest.approx(first["geodesic_deg"], abs=1e-3)


def test_per_frame_never_replaces_another_kind_of_file(cli, arguments):
    before = arguments[3].read_text()
    done = cli(*arguments, "--per-frame", arguments[3])
    assert done.returncode == 1
    assert "already exists" in done.stderr
    assert arguments[3].read_text() == before


def test_a_frame_with_no_truth_is_counted_apart(arguments):
    (arguments[1] / "01" / "frame_00090_pose.txt").unlink()
    summary = evaluate_sequences(arguments[1], SavedPoses(arguments[3])).summary()
    assert (summary["frames"], summary["missed"], summary["unlabelled"]) == (5, 1, 1)


def test_a_bad_file_keeps_the_results_so_far(cli, arguments):
    (arguments[1] / "01" / "frame_00050_pose.txt").write_text("1 0 0")
    done = cli(*arguments, "--json", "--require", "frames>=1")
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "frame_00050_pose.txt" in line
    summary = json.loads(done.stdout)
    assert (summary["frames"], summary["complete"]) == (4, False)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("*_pose.txt", "no frame has a true pose"), ("*.cal", "depth.cal"), ("*.bin", "no Biwi")],
)
def test_with_nothing_to_score_there_is_one_line_and_no_figures(cli, arguments, pattern, cause):
    for path in arguments[1].rglob(pattern):
        path.unlink()
    done = cli(*arguments, "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_the_report_stands_alone_in_a_browser(cli, arguments, tmp_path):
    cut_short(depth_file(arguments[1] / "01", 3))
    report = tmp_path / "report.html"
    assert cli(*arguments, "--report", report).returncode == 0
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.locator("dd").all_inner_texts() == [
            "11.00 mm",
            "8.25°",
            "2.75°",
            "50.0%",
            "2",
            "6",
        ]
        assert page.get_by_role("cell", name=AWKWARD).count() == 1
        assert page.locator("i").count() == 0

        # Two frames of six were missed, so the curve levels off at two thirds of its height.
        curve, scale = (
            page.locator("svg").first.locator(part).first.evaluate("path => path.getBBox().height")
            for part in (".line", ".grid")
        )
        assert curve / scale == pytest.approx(2 / 3, abs=0.005)
        assert sum(map(int, page.locator(".heat small:first-of-type").all_inner_texts())) == 6

        captions = page.locator(".frames figcaption").all_inner_texts()
        assert captions[0] == f"{AWKWARD}, frame 7\n18.0°, 26.0 mm"
        assert captions[-2] == "01, frame 90\nno head reported"
        widths = page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
        assert set(widths) == {256}
