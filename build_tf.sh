#!/usr/bin/env bash
# Builds TensorFlow 2.10.1 with the REDUCE_PROD patch and installs it as the runtime `patched`.
# Run with --help for the options.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# A conda or pip installation already has the command; a bare checkout gets its own .venv.
if [[ ! -e "$root/.venv" ]] && command -v tflite-inspector >/dev/null; then
  exec tflite-inspector build-tf "$@"
fi
make --silent --directory "$root" setup
exec "$root/.venv/bin/tflite-inspector" build-tf "$@"
