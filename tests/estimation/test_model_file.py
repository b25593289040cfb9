import zipfile
from io import BytesIO

import numpy as np
import pytest
from support.scenes import CAMERA, person

from headpose import Estimator, HeadposeError
from headpose.estimation.model import SHIPPED_MODEL, load_model


@pytest.fixture(scope="module")
def arrays():
    with np.load(SHIPPED_MODEL, allow_pickle=False) as stored:
        return dict(stored)


def with_first(array, value):
    changed = array.copy()
    changed.flat[0] = value
    return changed


def test_a_saved_model_gives_the_same_heads(tmp_path):
    load_model().save(tmp_path / "copy.npz")
    (original,) = Estimator().estimate(person(), CAMERA)
    (copy,) = Estimator(model=tmp_path / "copy.npz").estimate(person(), CAMERA)
    assert copy.quaternion == pytest.approx(original.quaternion, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("version", lambda array: array + 1),
        ("hough/starts", lambda array: array + 1),
        ("hough/starts", lambda array: np.append(array, 2**30).astype(np.int32)),
        ("hough/is_split", lambda array: array[::-1]),
        ("hough/splits", lambda array: with_first(array, 30000)),
        ("hough/scaling", lambda array: array * 0),
        ("holistic/0/splits", lambda array: with_first(array, -1)),
        ("holistic/1/anchors", lambda array: array[:, :10]),
        ("classifier/face/leaves", lambda array: array[:, 1:]),
        ("classifier/threshold", lambda array: array * np.nan),
        ("surface/modes", lambda array: array[:, :, 1:]),
        ("surface/trust", lambda array: array.astype(object)),
        ("surface/expression_count", lambda array: array + 500),
        ("surface/triangles", lambda array: with_first(array, 10**6)),
    ],
)
def test_arrays_that_could_misdirect_a_kernel_are_refused(arrays, tmp_path, name, change):
    np.savez(tmp_path / "bad.npz", **(arrays | {name: change(arrays[name])}))
    with pytest.raises(HeadposeError, match=r"bad\.npz: not a usable model"):
        Estimator(model=tmp_path / "bad.npz")


def test_a_header_is_not_believed(tmp_path):
    header = BytesIO()
    claim = {"descr": "<i4", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("version.npy", header.getvalue() + bytes(4))
    with pytest.raises(HeadposeError, match=r"huge\.npz: not a usable model"):
        load_model(tmp_path / "huge.npz")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:100_000],
        lambda data: data[:9000] + bytes(9) + data[9009:],
    ],
    ids=["empty", "cut", "overwritten"],
)
def test_a_damaged_file_is_one_line(cli, tmp_path, damage):
    path = tmp_path / "damaged.npz"
    path.write_bytes(damage(SHIPPED_MODEL.read_bytes()))
    result = cli("replay", "demo", "--limit", 1, "--model", path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {path}: not a usable model")
    assert len(result.stderr.splitlines()) == 1
