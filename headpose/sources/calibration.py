"""A sensor's calibration, and the files and presets that give one."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from math import isfinite
from pathlib import Path
from typing import Any

import headpose_calibration

from headpose.errors import InputError
from headpose.files import atomic_path, read_text
from headpose.geometry import Intrinsics

CAMERA_JSON = "camera.json"
CAMERA_JSON_VERSION = 1
MAX_FILE_BYTES = 1 << 16
UNIT_RANGE_MM = (0.01, 100.0)
FPS_RANGE = (0.01, 1000.0)
_DISTORTION_COUNTS = (0, 4, 5, 8, 12, 14)
_PRESETS = Path(headpose_calibration.__file__).parent / "presets"


@dataclass(frozen=True)
class Calibration:
    """The raw image's pinhole, its distortion in OpenCV's order, and the size of a depth step.

    `unit_stated` is False when the unit is only what is usual for a sensor or format.
    """

    intrinsics: Intrinsics
    distortion: tuple[float, ...] = ()
    depth_unit_mm: float = 1.0
    fps: float | None = None
    unit_stated: bool = True

    def __post_init__(self) -> None:
        if len(self.distortion) not in _DISTORTION_COUNTS:
            raise InputError(
                f"distortion must have 4, 5, 8, 12 or 14 terms, got {len(self.distortion)}"
            )
        _check_range("depth_unit_mm", self.depth_unit_mm, UNIT_RANGE_MM)
        if self.fps is not None:
            _check_range("fps", self.fps, FPS_RANGE)


def _check_range(name: str, value: Any, limits: tuple[float, float]) -> None:
    if not (_is_number(value) and limits[0] <= value <= limits[1]):
        raise InputError(
            f"{name} must be a number from {limits[0]:g} to {limits[1]:g}, got {value!r:.40}"
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.json"))


def load_calibration(choice: str | Path) -> Calibration:
    """A preset by name, or else a calibration file of any supported kind."""
    name = str(choice).strip().lower()
    if name in preset_names():
        return replace(read_calibration(_PRESETS / f"{name}.json"), unit_stated=False)
    path = Path(choice)
    if not path.is_file():
        raise InputError(
            f"{choice}: neither a calibration file nor a preset ({', '.join(preset_names())})"
        )
    return read_calibration(path)


def read_calibration(path: Path) -> Calibration:
    parse = _PARSERS.get(path.suffix.lower())
    if parse is None:
        raise InputError(f"{path}: a calibration file must end in {', '.join(_PARSERS)}")
    text = read_text(path, MAX_FILE_BYTES)
    try:
        if not text.strip():
            raise InputError("the file is empty")
        return parse(text)
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a calibration") from error
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: {error}") from error


def write_camera_json(path: Path, intrinsics: Intrinsics, fps: float) -> None:
    """For undistorted millimetres."""
    camera = {"version": CAMERA_JSON_VERSION, **asdict(intrinsics), "depth_unit_mm": 1, "fps": fps}
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(camera, indent=2) + "\n", encoding="utf-8")


def parse_numbers(text: str, counts: tuple[int, ...], expected: str) -> list[float]:
    """The numbers of one of Biwi's text files, however they are spaced."""
    numbers = []
    for line_number, line in enumerate(text.splitlines(), 1):
        for word in line.split():
            try:
                numbers.append(float(word))
            except ValueError:
                raise InputError(f"line {line_number}: {word[:40]!r} is not a number") from None
    if len(numbers) not in counts:
        raise InputError(f"expected {counts[0]} numbers ({expected}), got {len(numbers)}")
    if not all(map(isfinite, numbers)):
        raise InputError("holds a number that is not finite")
    return numbers


def _parse_biwi(text: str) -> Calibration:
    numbers = parse_numbers(text, (27,), "K, four distortion terms, R, t, width and height")
    intrinsics = _from_matrix(numbers[25], numbers[26], numbers[:9], "K")
    return Calibration(intrinsics, tuple(numbers[9:13]), unit_stated=False)


def _parse_json(text: str) -> Calibration:
    try:
        camera = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from error
    camera = _keyed(camera)
    if "fx" not in camera and "intrinsic" in camera:  # Open3D's PinholeCameraParameters
        camera |= _keyed(camera["intrinsic"])
    if "fx" not in camera and "intrinsic_matrix" in camera:
        width, height, by_column = _required(camera, "width", "height", "intrinsic_matrix")
        matrix = _number_list(by_column, "intrinsic_matrix")
        by_row = matrix[0::3] + matrix[1::3] + matrix[2::3]
        return _with_unit(camera, _from_matrix(width, height, by_row, "intrinsic_matrix"), ())
    *pinhole, _ = _required(camera, *(field.name for field in fields(Intrinsics)), "depth_unit_mm")
    distortion = _number_list(camera.get("distortion") or [], "distortion")
    return _with_unit(camera, Intrinsics(*pinhole), tuple(distortion))


def _parse_ros(text: str) -> Calibration:
    """A camera_calibration file, or a CameraInfo message as `topic echo` prints it."""
    import yaml

    try:
        # The base loader keeps scalars as text: YAML 1.1 would not read 1e-05 as a number.
        camera = _keyed(next(yaml.load_all(text, Loader=yaml.BaseLoader), None))
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error
    names = ("image_width", "image_height", "camera_matrix", "distortion_coefficients")
    width, height, matrix, terms = ("width", "height", "k", "d") if "k" in camera else names
    _required(camera, width, height, matrix)

    def numbers(key: str) -> list[float]:
        value: Any = camera.get(key) or []
        value = _keyed(value).get("data") if isinstance(value, dict) else value
        words: list[Any] = value if isinstance(value, list) else [value]
        try:
            return _number_list(list(map(float, words)), key)
        except (TypeError, ValueError):
            raise InputError(f"{key} must hold numbers only") from None

    distortion = tuple(numbers(terms))
    model = camera.get("distortion_model") or "plumb_bob"
    if not isinstance(model, str) or model.lower() not in ("plumb_bob", "rational_polynomial"):
        raise InputError("distortion_model must be plumb_bob or rational_polynomial")
    intrinsics = _from_matrix(numbers(width)[0], numbers(height)[0], numbers(matrix), matrix)
    extras = {key: numbers(key)[0] for key in ("depth_unit_mm", "fps") if camera.get(key)}
    return _with_unit(extras, intrinsics, distortion)


def _with_unit(
    camera: dict[str, Any], intrinsics: Intrinsics, distortion: tuple[float, ...]
) -> Calibration:
    unit = camera.get("depth_unit_mm", 1.0)
    return Calibration(intrinsics, distortion, unit, camera.get("fps"), "depth_unit_mm" in camera)


def _from_matrix(width: Any, height: Any, matrix: list[float], name: str) -> Intrinsics:
    if len(matrix) != 9 or (matrix[3], *matrix[6:]) != (0, 0, 0, 1):
        raise InputError(f"{name} is not a 3x3 camera matrix in this format's order")
    return Intrinsics(width, height, matrix[0], matrix[4], matrix[2], matrix[5])


def _keyed(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError("expected named values, such as width and height")
    return {str(key).strip().lower(): item for key, item in value.items()}


def _required(camera: dict[str, Any], *keys: str) -> list[Any]:
    if missing := [key for key in keys if camera.get(key) in (None, "", [])]:
        raise InputError(f"missing {', '.join(missing)}")
    return [camera[key] for key in keys]


def _number_list(value: Any, name: str) -> list[float]:
    if not isinstance(value, list) or not all(map(_is_number, value)):
        raise InputError(f"{name} must be a list of finite numbers")
    return value


_PARSERS: dict[str, Callable[[str], Calibration]] = {
    ".json": _parse_json,
    ".cal": _parse_biwi,
    ".yaml": _parse_ros,
    ".yml": _parse_ros,
}
