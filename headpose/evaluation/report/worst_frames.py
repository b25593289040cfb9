"""Pictures of the frames that went worst, read again from their files."""

import base64
from dataclasses import replace
from html import escape

import cv2
import numpy as np
from numpy.typing import NDArray

from headpose.errors import InputError
from headpose.evaluation.metrics import is_found
from headpose.evaluation.scores import Evaluation, SequenceScore, estimated_rotations, record_errors
from headpose.geometry import Frame
from headpose.outputs.drawing import Picture, draw_axes, shade_depth
from headpose.sources.biwi import BiwiSequence

_PICTURES_A_GROUP = 4
# Nearer frames than this show the same failure again.
_FRAMES_APART = 15
_SIDE_PIXELS = 256
_SIDE_MM = 400
_WHITE = ((255, 255, 255),) * 3


def worst_frames(evaluation: Evaluation) -> str:
    found = is_found(evaluation.errors)
    rankings = {
        title: np.argsort(-evaluation.errors[name], kind="stable")[: np.count_nonzero(found)]
        for title, name in (
            ("Largest angle errors", "geodesic_deg"),
            ("Largest position errors", "position_mm"),
        )
    }
    rankings["Missed"] = np.flatnonzero(~found)
    sizes = [len(sequence.records) for sequence in evaluation.sequences]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    groups = []
    for title, ranking in rankings.items():
        figures = "".join(
            _figure(evaluation.sequences[owners[index]], evaluation.records[index : index + 1])
            for index in _spread_out(ranking, owners, evaluation.records["frame"])
        )
        if figures:
            groups.append(f'<h3>{title}</h3><div class="frames">{figures}</div>')
    return "".join(groups)


def _spread_out(ranking: NDArray, owners: NDArray, numbers: NDArray) -> list[int]:
    chosen: list[int] = []
    while len(ranking) and len(chosen) < _PICTURES_A_GROUP:
        worst = ranking[0]
        chosen.append(worst)
        far = np.abs(numbers[ranking] - numbers[worst]) >= _FRAMES_APART
        ranking = ranking[far | (owners[ranking] != owners[worst])]
    return chosen


def _figure(sequence: SequenceScore, records: NDArray) -> str:
    """`records` holds the one frame to show."""
    number, errors = int(records["frame"][0]), record_errors(records)
    name = escape(f"{sequence.name}, frame {number}")
    outcome = "no head reported"
    if is_found(errors)[0]:
        outcome = f"{errors['geodesic_deg'][0]:.1f}°, {errors['position_mm'][0]:.1f} mm"
    try:
        picture = _close_up(BiwiSequence(sequence.path).read_frame(number), records)
    except InputError:
        # Saved poses are scored without reading any depth, so this may be its first reading.
        image = "<p>The depth file cannot be read.</p>"
    else:
        png = cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
        image = f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    return f"<figure>{image}<figcaption>{name}<br><b>{outcome}</b></figcaption></figure>"


def _close_up(frame: Frame, records: NDArray) -> Picture:
    """A square of the frame that holds both the true and the estimated head."""
    (record,), camera = records, frame.intrinsics
    heads = np.array([record["true_position_mm"], record["position_mm"]])
    heads = heads[heads[:, 2] > 0]
    whole = np.array([camera.width, camera.height])
    centre, side = whole / 2, float(whole.max())
    if len(heads):
        pixels = camera.project(heads).clip(0, whole)
        wanted = np.ptp(pixels, axis=0).max() + _SIDE_MM * camera.fx / heads[:, 2].min()
        centre, side = pixels.mean(axis=0), np.clip(wanted, side / 8, side)
    zoom = _SIDE_PIXELS / side
    shift = _SIDE_PIXELS / 2 - zoom * centre
    warp = np.column_stack([zoom * np.eye(2), shift])
    picture = cv2.warpAffine(shade_depth(frame), warp, (_SIDE_PIXELS, _SIDE_PIXELS))
    # Dimmed, so that the white axes of the truth stand out.
    picture = (picture * 0.75).astype(np.uint8)
    cx, cy = warp @ (camera.cx, camera.cy, 1)
    zoomed = replace(camera, fx=zoom * camera.fx, fy=zoom * camera.fy, cx=cx, cy=cy)
    draw_axes(picture, zoomed, record["true_rotation"], record["true_position_mm"], _WHITE, 3)
    if not np.isnan(record["position_mm"][0]):
        draw_axes(picture, zoomed, estimated_rotations(records)[0], record["position_mm"])
    return picture
