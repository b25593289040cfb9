#!/bin/sh
# Usage: install.sh SOURCE PREFIX. Installs into PREFIX/venv, and compiles into NUMBA_CACHE_DIR.
set -eu

python3 -m venv "$2/venv"
"$2/venv/bin/pip" install --quiet --no-cache-dir "$1[realsense]"

# numba files each kernel under the processor's model and features, so no other will load these.
for method in full hough holistic; do
    "$2/venv/bin/headpose" replay demo --limit 3 --method "$method" > /dev/null
done
