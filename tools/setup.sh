#!/usr/bin/env bash
# Makes tools/venv from the pinned versions, unless it is up to date.
# PYTHON=/path/to/python chooses the interpreter.
set -euo pipefail
tools=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)
root=$(dirname -- "$tools")
venv=$tools/venv
pins=$tools/requirements.txt

# The folder's own path counts, since an environment cannot be moved.
wanted=$({ echo "$root" && cat "$pins" "$root/setup.py"; } | cksum)
if [ "$(cat "$venv/.pins" 2>/dev/null)" = "$wanted" ] && [ -x "$venv/bin/python" ]; then
    exit 0
fi

exec >&2
fail() {
    echo "setup: $*"
    exit 2
}
fits() {
    "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

if [ "$(uname -s)/$(uname -m)" = Darwin/x86_64 ]; then
    fail "torch has no current build for Intel Macs; use Linux, or a Mac with Apple silicon"
fi
if [ -n "${PYTHON:-}" ] && ! fits "$PYTHON"; then
    fail "PYTHON=$PYTHON is not Python 3.11 or 3.12, which MediaPipe and PyAV need"
fi

find_uv() {
    if command -v uv; then return; fi
    if [ ! -x "$tools/uv/bin/uv" ]; then
        python3 -m pip install --quiet --target "$tools/uv" uv >&2 ||
            curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$tools/uv/bin" sh >&2
    fi
    [ -x "$tools/uv/bin/uv" ] && echo "$tools/uv/bin/uv"
}

make_venv() {
    local python="" candidate uv
    for candidate in "${PYTHON:-python3.11}" python3.12 python3 python; do
        if fits "$candidate"; then python=$candidate && break; fi
    done
    if [ -n "$python" ]; then
        "$python" -m venv --clear "$venv" >/dev/null 2>&1 && return
        # Debian without python3-venv: the environment can be made, but gets no pip of its own.
        "$python" -m venv --clear --without-pip "$venv" &&
            "$python" -m pip --python "$venv/bin/python" install --quiet pip && return
    fi
    uv=$(find_uv) || fail "cannot get uv; install Python 3.11 or 3.12 with its venv module"
    rm -rf "$venv"
    "$uv" venv --seed --python "${python:-3.11}" "$venv" ||
        fail "uv could not make an environment; install Python 3.11 or 3.12 with its venv module"
}

install() {
    "$venv/bin/python" -m pip install --disable-pip-version-check "$@" >>"$venv/setup.log" 2>&1
}
install_or_fail() {
    install "$@" || {
        tail -n 5 "$venv/setup.log"
        fail "pip failed; see $venv/setup.log, then run this again"
    }
}

echo "setup: making $venv; this happens once and takes a few minutes"
if [ "$(cat "$venv/.root" 2>/dev/null)" != "$root" ] || ! fits "$venv/bin/python"; then
    make_venv
    echo "$root" >"$venv/.root"
fi
torch=$(grep '^torch==' "$pins")
if [ "$(uname -s)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then
    echo "setup: installing torch for the CPU"
    install --no-deps --retries 0 --timeout 20 \
        --index-url https://download.pytorch.org/whl/cpu "$torch" || true
fi
install_or_fail --constraint "$pins" "$torch"
echo "setup: installing the other libraries"
# The list is complete. Resolving it again would bring the OpenCV build that needs libGL.
install_or_fail --no-deps --requirement "$pins"
install_or_fail --no-deps --editable "$root"
echo "$wanted" >"$venv/.pins"
