"""Depth files as other programs write them."""

import json
import sysconfig
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from headpose.geometry import Intrinsics
from headpose.sources.biwi import write_calibration, write_depth

SMALL = Intrinsics(40, 30, 50, 55, 18.5, 16)


def speckle(camera=SMALL, seed=0):
    """Millimetres that differ from pixel to pixel, with holes."""
    rng = np.random.default_rng(seed)
    shape = (camera.height, camera.width)
    return (rng.integers(400, 3000, shape) * (rng.random(shape) > 0.3)).astype(np.uint16)


def png_folder(folder, images, camera=SMALL, **settings):
    """`images` maps file names to raw pixels. With no camera there is no camera.json."""
    folder.mkdir(exist_ok=True)
    for name, pixels in images.items():
        Image.fromarray(pixels).save(folder / name, "PNG", compress_level=1)
    if camera:
        description = {**asdict(camera), "depth_unit_mm": 1, **settings}
        (folder / "camera.json").write_text(json.dumps(description, indent=2))
    return folder


def biwi_folder(folder, frames, camera=SMALL):
    """`frames` maps frame numbers to millimetres."""
    folder.mkdir(exist_ok=True, parents=True)
    write_calibration(folder / "depth.cal", camera)
    for number, depth_mm in frames.items():
        write_depth(folder / f"frame_{number:05d}_depth.bin", depth_mm)
    return folder


def azure_mkv(path, frames, camera, distortion, attach=True):
    """A narrow, unbinned recording at 5 Hz, with an infrared track ahead of the depth."""
    import av

    k1, k2, p1, p2, k3, k4, k5, k6 = distortion
    pinhole = np.array([camera.cx + 192.5, camera.cy + 180.5, camera.fx, camera.fy]) / 1024
    lens = {"ModelParameters": [*pinhole, k1, k2, k3, k4, k5, k6, 0, 0, p2, p1]}
    cameras = [{"Purpose": "CALIBRATION_CameraPurposeDepth", "Intrinsics": lens}]
    options = {"allow_raw_vfw": "1", "write_crc32": "0"}
    with av.open(str(path), "w", container_options=options) as container:
        tracks = [container.add_stream("rawvideo", rate=5) for _ in range(2)]
        for track, title in zip(tracks, ("IR", "DEPTH"), strict=True):
            codec = track.codec_context
            codec.width, codec.height, codec.pix_fmt = camera.width, camera.height, "gray16be"
            track.metadata["title"] = title
        if attach:
            factory = json.dumps({"CalibrationInformation": {"Cameras": cameras}})
            container.add_attachment("calibration.json", "application/json", factory.encode())
        for number, depth_mm in enumerate(frames):
            for track, pixels in zip(tracks, (depth_mm // 7, depth_mm), strict=True):
                packet = av.Packet(np.rint(pixels).astype(">u2").tobytes())
                packet.stream, packet.time_base = track, Fraction(1, 5)
                packet.pts = packet.dts = number
                container.mux(packet)
    # FFmpeg leaves out the pixel format's tag, which follows "1 plane of 16 bits" in each track.
    path.write_bytes(path.read_bytes().replace(b"\1\0\x10\0\0\0\0\0", b"\1\0\x10\0b16g", 2))
    return path


def fakenect(folder, depth_mm, count):
    """The environment in which libfreenect plays this image `count` times at 30 Hz."""
    folder.mkdir()
    first = folder / "image.pgm"
    first.write_bytes(b"P5 640 480 65535\n" + np.rint(depth_mm).astype("<u2").tobytes())
    names = [f"d-{1 + number / 30:.6f}-{number}.pgm" for number in range(count)]
    for name in names:
        (folder / name).hardlink_to(first)
    (folder / "INDEX.txt").write_text("".join(f"{name}\n" for name in names))
    libraries = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
    fake, real = libraries / "fakenect/libfreenect.so.0.5", libraries / "libfreenect.so.0.5"
    assert fake.exists(), "these tests need Debian's libfreenect-dev"
    return {"LD_PRELOAD": f"{fake} {real}", "FAKENECT_PATH": str(folder)}


# fakenect aborts on the millimetre format, and passes the 11-bit one through unchanged.
FAKENECT_HEADPOSE = (
    "-c",
    "import freenect; freenect.DEPTH_MM = freenect.DEPTH_11BIT\n"
    "from headpose.cli.app import main; main()",
)
