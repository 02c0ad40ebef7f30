#!/usr/bin/env bash
# Checks that a GPU agrees with the CPU, never keeps the host waiting and learns; then times it.
# It needs neither PyAV nor MediaPipe. Set PYTHON to use an environment of your own, with pytest
# and hypothesis in it. Arguments go to tools/benchmarks/gpu.py.
# To go on and train the papers' full-size models, see tools/benchmarks/studies/papers.py.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."
if [ -z "${PYTHON:-}" ]; then
    tools/setup.sh --dev
    PYTHON=tools/venv/bin/python
fi
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}

"$PYTHON" - <<'END' || exit 2
import torch
from avsr.models.device import gpu_problem

if (problem := gpu_problem()) or not torch.cuda.is_available():
    raise SystemExit(f"check_gpu.sh: {problem or 'this machine has no CUDA GPU'}")
END
"$PYTHON" -m pytest -q tests/gpu
"$PYTHON" -m tools.benchmarks.gpu "$@"
