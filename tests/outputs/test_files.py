import csv
import json

import pytest

from headpose.choices import State
from headpose.errors import InputError
from headpose.geometry import Head
from headpose.geometry.head import pose_fields
from headpose.outputs.files import CsvOutput, JsonLinesOutput
from headpose.result import Result

TURNED = Head(1, (10.0, -20.0, 900.0), (0.0, 0.258819, 0.0, 0.965926), 0.9)
UPRIGHT = Head(2, (300.0, 0.0, 1500.0), (0.0, 0.0, 0.0, 1.0), 0.6)


def message(frame, *heads):
    state = State.TRACKING if heads else State.SEARCHING
    return Result(frame, frame / 30, state, 0.25, list(heads)).as_message()


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def test_json_lines_are_on_disk_before_the_file_is_closed(tmp_path):
    path = tmp_path / "poses.jsonl"
    messages = [message(0, TURNED, UPRIGHT), message(1)]
    output = JsonLinesOutput(path)
    for each in messages:
        output.send(each)
    assert [json.loads(line) for line in path.read_text().splitlines()] == messages
    output.close()


def test_csv_has_a_row_for_each_head_and_for_each_empty_frame(tmp_path):
    path = tmp_path / "poses.csv"
    output = CsvOutput(path)
    output.send(message(4, TURNED, UPRIGHT))
    output.send(message(5))
    turned, upright, empty = rows_of(path)
    output.close()
    assert [turned[key] for key in ("frame", "id", "y_mm", "yaw_deg")] == [
        "4",
        "1",
        "-20.0",
        "30.0",
    ]
    assert [upright[key] for key in ("frame", "id", "qw", "confidence")] == ["4", "2", "1.0", "0.6"]
    assert (empty["frame"], empty["state"]) == ("5", "searching")
    assert set(list(empty.values())[5:]) == {""}


def test_csv_keeps_relative_poses_that_start_midway(tmp_path):
    path = tmp_path / "poses.csv"
    later = message(1, TURNED)
    later["heads"][0]["recentred"] = pose_fields((1.0, 2.0, 3.0), UPRIGHT.quaternion)
    later["heads"][0]["screen"] = pose_fields((4.0, 5.0, 6.0), TURNED.quaternion)
    output = CsvOutput(path)
    output.send(message(0, TURNED))
    output.send(later)
    output.close()
    before, after = rows_of(path)
    assert (before["recentred_z_mm"], before["screen_yaw_deg"]) == ("", "")
    assert (after["recentred_z_mm"], after["screen_yaw_deg"]) == ("3.0", "30.0")
    assert after["z_mm"] == "900.0"


@pytest.mark.parametrize("kind", [JsonLinesOutput, CsvOutput])
def test_an_existing_file_is_replaced_only_on_request(tmp_path, kind):
    path = tmp_path / "poses"
    path.write_text("earlier")
    with pytest.raises(InputError, match="already exists"):
        kind(path)
    assert path.read_text() == "earlier"
    kind(path, overwrite=True).close()
    assert "earlier" not in path.read_text()


@pytest.mark.parametrize("kind", [JsonLinesOutput, CsvOutput])
def test_a_missing_folder_is_named(tmp_path, kind):
    with pytest.raises(InputError, match="folder does not exist"):
        kind(tmp_path / "absent" / "poses")
