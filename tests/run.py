"""Sets up everything that the tests need, then runs them. Arguments go to pytest.

The tests drive real camera SDKs and a real browser, which are installed for Debian and Ubuntu.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path(os.environ.get("HEADPOSE_VENV", ROOT / ".venv"))
EXTRAS = "dev,kinect1,realsense,train,video"
SYSTEM_PACKAGES = [
    *("build-essential", "libfreenect-dev"),  # the Kinect v1 binding is compiled on install
    *("libusb-1.0-0", "libudev1"),  # RealSense
    *("libegl1", "libgl1", "libgomp1", "libidn2-0", "libx11-6"),  # Open3D
    "chromium",
]


def install_system_packages():
    if not shutil.which("apt-get"):
        print("Install your system's equivalents of:", *SYSTEM_PACKAGES, file=sys.stderr)
    elif subprocess.run(["dpkg", "--status", *SYSTEM_PACKAGES], capture_output=True).returncode:
        print("Installing", *SYSTEM_PACKAGES, file=sys.stderr)
        apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        subprocess.run([*apt, "update", "-qq"], check=True)
        subprocess.run(
            [*apt, "install", "-qqy", "--no-install-recommends", *SYSTEM_PACKAGES], check=True
        )


def main():
    install_system_packages()
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-e", f"{ROOT}[{EXTRAS}]"], check=True)
    return subprocess.run([python, "-m", "pytest", *sys.argv[1:]], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
