#!/usr/bin/env bash
# Lints, type-checks, builds the manual and tests.
# --full adds the slow tests; other arguments go to pytest.
set -euo pipefail
if [ -n "${AVSR_TEST_DATA:-}" ]; then
    AVSR_TEST_DATA=$(CDPATH='' cd -- "$AVSR_TEST_DATA" && pwd)
fi
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."
tools/setup.sh --dev
export PATH="$PWD/tools/venv/bin:$PATH"

marks="not slow"
if [ "${1:-}" = --full ]; then
    marks=""
    shift
fi

ruff check .
ruff format --check .
if command -v shellcheck >/dev/null; then
    shellcheck --external-sources .ci/run tools/*.sh egs/*/*.sh
else
    echo "test.sh: the scripts are not checked, since shellcheck is not installed" >&2
fi
if command -v npm >/dev/null; then
    tools/check_page.sh
else
    echo "test.sh: the page's JavaScript is not checked, since npm is not installed" >&2
fi
lint-imports
mypy
mkdocs build
# Small networks gain more from a process a core than from threads.
OMP_NUM_THREADS=1 pytest -q -n auto --maxprocesses 4 --dist loadfile -m "$marks" "$@"
