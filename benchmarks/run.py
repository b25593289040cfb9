"""The whole speed table, with the peers timed in the same run. Use a quiet machine."""

import subprocess
import sys
from pathlib import Path

PARTS = ["estimation", "commands", "service", "tables", "sources", "training"]


def main() -> int:
    """Each part runs in its own process, so that none warms or bloats another."""
    statuses = []
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}", flush=True)
        statuses.append(subprocess.call([sys.executable, Path(__file__).with_name(f"{part}.py")]))
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
