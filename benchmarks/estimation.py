"""CPU time of the Python interface, with Open3D's point-to-plane ICP beside our fit.

Uses the real frames in HEADPOSE_TEST_DATA if that is set, and renders otherwise.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from figures import Figure, report
from scipy.spatial.transform import Rotation
from yardstick import yardstick_seconds

from headpose import Estimator, Frame, Intrinsics, Tracker, open_source
from headpose.estimation.fit import fit_surface
from headpose.estimation.model import load_model
from headpose.rendering import render_person
from headpose.rendering.noise import structured_light
from headpose.rendering.raster import Canvas
from headpose.sources.biwi import BiwiSequence, find_sequences
from headpose.training.synthetic import clutter
from headpose.training.synthetic.shapes import box

VGA = Intrinsics(640, 480, 575.8, 575.8, 320, 240)
HD = Intrinsics(1280, 720, 900, 900, 640, 360)
PLACES = [(0, 0, 950), (-400, 0, 1150), (400, 0, 1150)]


def true_pose(number: int, place: tuple) -> np.ndarray:
    phase = number * np.pi / 45
    turn = Rotation.from_euler("YXZ", (0.7 * np.sin(phase), 0.3 * np.sin(2 * phase), 0))
    return np.column_stack([turn.as_matrix(), np.add(place, (30 * np.sin(phase), 0, 0))])


def rendered(camera: Intrinsics, people: int, furnished: bool = True) -> list[Frame]:
    """One lap of a repeating motion."""
    rng, room = np.random.default_rng(5), Canvas(camera)
    if furnished:
        room.draw(*box((9000, 6000, 10)), np.eye(3), (0, 0, 2700))
        for x in range(-1400, 1500, 700):
            room.draw(*clutter.furniture(rng), np.eye(3), (x, 900, 2200))
            room.draw(*clutter.small_object(rng), np.eye(3), (x / 2, 450, 1700))
    frames = []
    for number in range(90):
        depth = room.depth
        for pose in (true_pose(number, place) for place in PLACES[:people]):
            body = render_person(camera, pose[:, :3], pose[:, 3])
            depth = np.where(body > 0, body, depth)
        frames.append(Frame(structured_light(depth, camera.fx, rng, 1.0), camera, number / 30))
    return frames


def cpu_seconds(work: Callable, items: Sequence) -> np.ndarray:
    clock = [time.process_time()]
    for item in items:
        work(item)
        clock.append(time.process_time())
    return np.diff(clock)


def estimating(frames: list[Frame], method: str = "full") -> np.ndarray:
    estimator = Estimator(method)

    def work(frame: Frame) -> None:
        estimator.estimate(frame.depth_mm, frame.intrinsics)

    return np.median([cpu_seconds(work, frames) for _ in range(5)], axis=0)


def tracking(frames: list[Frame], laps: int = 4) -> np.ndarray:
    stream = [Frame(f.depth_mm, f.intrinsics, n / 30) for n, f in enumerate(frames * laps)]
    return np.median([cpu_seconds(Tracker().update, stream) for _ in range(3)], axis=0)


def beside_icp(frames: list[Frame], truths: list[np.ndarray], y: float) -> Iterator[Figure]:
    """Both refine the holistic pose. ICP gets the mean face and a ready-cropped point cloud."""
    os.environ["OMP_NUM_THREADS"] = "1"
    import open3d

    registration, vectors = open3d.pipelines.registration, open3d.utility.Vector3dVector
    surface, holistic = load_model().surface, Estimator("holistic")
    face = open3d.geometry.PointCloud(vectors(surface.points.T.astype(float)))
    face.normals = vectors(surface.normals.T.astype(float))
    jobs = []
    for frame in frames:
        head = holistic.estimate(frame.depth_mm, frame.intrinsics)[0]
        start = np.vstack([np.column_stack([head.rotation, head.position_mm]), (0, 0, 0, 1)])
        points = frame.intrinsics.unproject(frame.depth_mm)[::2, ::2].reshape(-1, 3)
        near = points[np.linalg.norm(points - start[:3] @ (0, -10, -20, 1), axis=1) < 85]
        jobs.append((frame, start, open3d.geometry.PointCloud(vectors(near))))

    def ours(frame: Frame, start: np.ndarray, _: object) -> np.ndarray:
        return fit_surface(surface, frame.depth_mm, frame.intrinsics.pinhole, start[:3]).pose

    def icp(_: Frame, start: np.ndarray, cloud: object) -> np.ndarray:
        measure = registration.TransformationEstimationPointToPlane()
        found = registration.registration_icp(cloud, face, 10.0, np.linalg.inv(start), measure)
        return np.linalg.inv(found.transformation)[:3]

    for name, refine in ("our fit", ours), ("Open3D's ICP", icp):
        pairs = [(refine(*job), truth) for job, truth in zip(jobs, truths, strict=True)]
        turns = Rotation.from_matrix([pose[:, :3].T @ truth[:, :3] for pose, truth in pairs])
        mm = np.mean([np.linalg.norm(pose[:, 3] - truth[:, 3]) for pose, truth in pairs])
        seconds = cpu_seconds(lambda job, refine=refine: refine(*job), jobs).mean()
        errors = f"{np.degrees(turns.magnitude()).mean():.2f} deg, {mm:.2f} mm, {len(jobs)} frames"
        yield Figure.timed(name, seconds, y, note=errors)


def labelled(folder: Path, every: int = 1) -> tuple[list[Frame], list[np.ndarray]]:
    sequences = map(BiwiSequence, find_sequences(folder))
    pairs = [(one, number) for one in sequences for number in one.numbers[::every]]
    truths = [np.column_stack(one.read_pose(number)) for one, number in pairs]
    return [one.read_frame(number) for one, number in pairs], truths


def measure_all() -> Iterator[Figure]:
    y, data = yardstick_seconds(), os.environ.get("HEADPOSE_TEST_DATA")
    in_room = rendered(VGA, 1)
    if data:
        biwi, _ = labelled(Path(data, "biwi"))
        fitted = labelled(Path(data, "biwi-crops"), every=4)
        folders = [*Path(data, "no-heads").iterdir(), *Path(data, "people").iterdir()]
        rooms = [frame for folder in folders for frame in list(open_source(folder))[:4]]
        sequence, _ = labelled(Path(data, "biwi-crops"))
        yield Figure.timed("track Biwi sequence 11", tracking(sequence, 1).mean(), y, 0.5)
    else:
        biwi, rooms = rendered(VGA, 1, furnished=False), in_room
        fitted = biwi, [true_pose(number, PLACES[0]) for number in range(len(biwi))]
    yield Figure.timed("estimate, Biwi frame", estimating(biwi).mean(), y, 1.9)
    yield Figure.timed("estimate, Biwi frame, hough", estimating(biwi, "hough").mean(), y, 3.8)
    yield Figure.timed("estimate, Biwi frame, holistic", estimating(biwi, "holistic").mean(), y)
    by_room = estimating(rooms)
    yield Figure.timed(f"estimate, whole room, mean of {len(rooms)}", by_room.mean(), y, 4)
    yield Figure.timed("estimate, slowest room", by_room.max(), y, 4)
    large = Intrinsics(2048, 1536, 1842, 1842, 1024, 768)
    ten_times = [Frame(render_person(large, np.eye(3), PLACES[0]), large)]
    yield Figure.timed("estimate, 2048x1536", estimating(ten_times).mean(), y)
    one, three = tracking(in_room), tracking(rendered(VGA, 3))
    yield Figure.timed("track one head in a room, mean", one.mean(), y, 0.5)
    yield Figure.timed("track one head in a room, 99th percentile", np.percentile(one, 99), y, 4)
    yield Figure.timed("each further head", (three.mean() - one.mean()) / 2, y, 0.3)
    yield Figure.timed("watch an empty room", tracking(rendered(VGA, 0)).mean(), y)
    ratio = tracking(rendered(HD, 1)).mean() / one.mean()
    yield Figure("tracking at 1280x720 over 640x480", ratio, "x", 1.5)
    yield from beside_icp(*fitted, y)


if __name__ == "__main__":
    raise SystemExit(report(measure_all()))
