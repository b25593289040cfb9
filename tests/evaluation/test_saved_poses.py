import json

import pytest
from support.biwi_sequences import saved_head, true_pose, write_sequence

from headpose.errors import InputError
from headpose.evaluation import SavedPoses, evaluate_sequences
from headpose.sources.biwi import biwi_angles, write_pose

NUMBERS = (3, 4, 9)
HEADER = "frame,x_mm,y_mm,z_mm,qx,qy,qz,qw"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for name in ("01", "02"):
        write_sequence(root / "hpdb" / name, NUMBERS)
    return root / "hpdb"


def score(sequences, path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return evaluate_sequences(sequences, SavedPoses(path)).summary()


def row(*values):
    return ",".join(map(str, values))


def table(off_mm=5, prefix=""):
    heads = {number: saved_head(number, off_mm) for number in NUMBERS}
    return "".join(
        prefix + row(number, *head["position_mm"], *head["quaternion"]) + "\n"
        for number, head in heads.items()
    )


def assert_off_by(summary, position_mm, missed=0):
    assert summary["missed"] == missed
    assert summary["position_mm"] == pytest.approx(position_mm, abs=1e-4)
    assert summary["geodesic_deg"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , ").upper(),
        lambda text: "My tracker, second run\n\n" + text.replace("\n", ",\n,,,\n\n"),
        lambda text: text.replace("x_mm", '"X (mm)"'),
        lambda text: text + text,
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(data, tmp_path, resave):
    assert_off_by(score(data / "01", tmp_path / "p.CSV", resave(f"{HEADER}\n{table()}")), 5)


@pytest.mark.parametrize(
    ("prefix", "angles"),
    [
        ("", lambda rotation: rotation.as_euler("YXZ", degrees=True)),
        ("biwi_", lambda rotation: biwi_angles(rotation.as_matrix())),
    ],
)
def test_each_euler_order_has_its_own_columns(data, tmp_path, prefix, angles):
    lines = [f"frame,x_mm,y_mm,z_mm,{prefix}yaw_deg,{prefix}pitch_deg,{prefix}roll_deg"]
    lines += [row(n, *true_pose(n)[1], *angles(true_pose(n)[0])) for n in NUMBERS]
    assert_off_by(score(data / "01", tmp_path / "p.csv", "\n".join(lines)), 0)


def test_the_most_confident_head_is_scored_and_absent_frames_are_missed(data, tmp_path):
    messages = [
        {
            "frame": 3,
            "heads": [saved_head(3, 0, confidence=0.6), saved_head(3, 70, confidence=0.9)],
        },
        {"frame": None, "state": "no_camera", "heads": []},
        {"frame": 4, "heads": []},
    ]
    summary = score(data / "01", tmp_path / "p.jsonl", "\n".join(map(json.dumps, messages)))
    assert summary["frames"] == 3
    assert_off_by(summary, 70, missed=2)


def test_a_sequence_column_survives_a_spreadsheet_dropping_its_zero(data, tmp_path):
    summary = score(
        data, tmp_path / "p.csv", f"sequence,{HEADER}\n{table(2, '1,')}{table(8, '02,')}"
    )
    assert [each["position_mm"] for each in summary["sequences"]] == pytest.approx([2, 8])


def test_a_folder_holds_a_table_or_pose_files_for_each_sequence(data, tmp_path):
    (tmp_path / "01.csv").write_text(f"{HEADER}\n{table(4)}")
    (tmp_path / "02").mkdir()
    for number in NUMBERS:
        rotation, position = true_pose(number)
        write_pose(tmp_path / "02" / f"frame_{number:05d}_pose.txt", rotation.as_matrix(), position)
    assert_off_by(score(data, tmp_path), 2)
    assert_off_by(score(data / "02", tmp_path / "02"), 0)


def test_a_sequence_with_no_poses_is_missed_with_a_warning(data, tmp_path, caplog):
    (tmp_path / "01.csv").write_text(f"{HEADER}\n{table()}")
    assert_off_by(score(data, tmp_path), 5, missed=3)
    assert "no poses for 02" in caplog.text


def test_frames_numbered_from_zero_draw_a_warning(data, tmp_path, caplog):
    assert score(data / "01", tmp_path / "p.csv", f"{HEADER}\n0,0,0,900,0,0,0,1")["missed"] == 3
    assert "has no frame 0" in caplog.text


def test_one_table_for_many_sequences_must_name_them(data, tmp_path):
    with pytest.raises(InputError, match="add a sequence column"):
        score(data, tmp_path / "p.csv", f"{HEADER}\n{table()}")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.csv", "", "no header row"),
        ("p.csv", HEADER, "holds no poses"),
        ("p.csv", "frame,x,y,z,yaw,pitch,roll", "line 1: expected the columns x_mm"),
        ("p.csv", f"{HEADER},qx", "same name"),
        ("p.csv", f"{HEADER}\n3,0,0,0.9,0,0,0,1", "look like metres"),
        ("p.csv", f"{HEADER}\n\n3,0,0,900,0,0,0,0", "line 3: the quaternion's length is 0"),
        ("p.csv", f"{HEADER}\n3,0,0,900,0,0", "only some of qx"),
        ("p.csv", f"{HEADER}\n3,0,0,900", "needs both"),
        ("p.csv", f"{HEADER}\n3,0,0,1,200,0,0,0,1", "9 values under 8"),
        ("p.csv", f'{HEADER}\n3,0,0,"1,200",0,0,0,1', "z_mm must be a plain number"),
        ("p.csv", f"{HEADER}\n3,0,0,inf,0,0,0,1", "z_mm must be a plain number"),
        ("p.csv", f"{HEADER}\n3.5,0,0,900,0,0,0,1", "frame must be a whole number"),
        ("p.jsonl", '{"frame": 3, "heads": []}\n{"frame": 4, "hea', "line 2: not valid JSON"),
        ("p.jsonl", "[" * 100_000, "not valid JSON"),
        ("p.jsonl", '{"frame": 3}', 'a list of "heads"'),
        ("p.jsonl", '{"frame": 3, "heads": [{"position_mm": [1]}]}', "a list of 3 numbers"),
        ("p.jsonl", '{"version": 2, "frame": 3, "heads": []}', "version 2 is not supported"),
        ("p.xlsx", "", "expected a .jsonl or .csv"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_file_is_named_with_its_cause(data, tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        score(data / "01", tmp_path / name, text)
    assert name in str(raised.value)
