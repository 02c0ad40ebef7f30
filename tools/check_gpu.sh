#!/usr/bin/env bash
# Checks that a GPU agrees with the CPU, never keeps the host waiting and learns; then times it.
# It needs neither PyAV nor MediaPipe. Set PYTHON to use an environment of your own, with pytest
# and hypothesis in it. Arguments go to tools/benchmarks/gpu.py.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."
if [ -z "${PYTHON:-}" ]; then
    tools/setup.sh --dev
    PYTHON=tools/venv/bin/python
fi
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}

if ! "$PYTHON" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    echo "check_gpu.sh: torch sees no CUDA GPU; see avsr doctor" >&2
    exit 2
fi
"$PYTHON" -m pytest -q tests/gpu
"$PYTHON" -m tools.benchmarks.gpu "$@"
