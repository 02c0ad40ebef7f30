#!/usr/bin/env bash
# Times every feature beside its floor or a peer: see --help and docs/performance.md.
# Set PYTHON to use an environment of your own.
set -euo pipefail
tools=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)
if [ -z "${PYTHON:-}" ]; then
    "$tools/setup.sh" --dev
    PYTHON=$tools/venv/bin/python
fi
PYTHONPATH=${tools%/*}${PYTHONPATH:+:$PYTHONPATH} exec "$PYTHON" -m tools.benchmarks "$@"
