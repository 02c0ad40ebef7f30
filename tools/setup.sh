#!/usr/bin/env bash
# Makes tools/venv from the pinned versions, unless it is up to date.
#   --dev                   also installs what the tests, the linters and the manual need
#   PYTHON=/path/to/python  chooses the interpreter
#   AVSR_TORCH_BUILD=cu126  chooses torch's build on Linux (cpu, cu126, cu130, ...). The choice
#                           holds for later runs too, until AVSR_TORCH_BUILD=auto is given.
set -euo pipefail
exec >&2
tools=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)
root=$(dirname -- "$tools")
venv=$tools/venv
pins=$tools/requirements.txt
torch_version=$(sed -n 's/^torch==//p' "$pins")
# shellcheck source=tools/torch_build.sh
. "$tools/torch_build.sh"

fail() {
    echo "setup: $*"
    exit 2
}
pip() {
    "$venv/bin/python" -m pip --disable-pip-version-check "$@" >>"$venv/setup.log" 2>&1
}
pip_or_fail() {
    pip "$@" || {
        tail -n 5 "$venv/setup.log"
        fail "pip failed; see $venv/setup.log, then run this again"
    }
}
# Whether the file $1 in the environment holds the text $2.
recorded() {
    [ "$(cat "$venv/$1" 2>/dev/null)" = "$2" ]
}
fits() {
    "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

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

case $* in "" | --dev) ;; *) fail "unknown option '$*'; the only one is --dev" ;; esac
chosen=${AVSR_TORCH_BUILD:-$(cat "$venv/.torch_build" 2>/dev/null || echo auto)}
[[ $chosen =~ ^(auto|cpu|cu[0-9]+)$ ]] ||
    fail "AVSR_TORCH_BUILD=$chosen is unknown; set it to auto, cpu or a CUDA build such as cu126"

# The folder's own path counts, since an environment cannot be moved.
wanted=$({ echo "$root" && cat "$pins" "$root/setup.py"; } | cksum)
stale=false
if ! recorded .pins "$wanted" || [ ! -x "$venv/bin/python" ]; then
    stale=true
    if [ "$(uname -s)/$(uname -m)" = Darwin/x86_64 ]; then
        fail "torch has no current build for Intel Macs; use Linux, or a Mac with Apple silicon"
    fi
    if [ -n "${PYTHON:-}" ] && ! fits "$PYTHON"; then
        fail "PYTHON=$PYTHON is not Python 3.11 or 3.12, which MediaPipe and PyAV need"
    fi
    echo "setup: making $venv; this happens once and takes a few minutes"
    if ! recorded .root "$root" || ! fits "$venv/bin/python"; then
        make_venv
        echo "$root" >"$venv/.root"
    fi
fi

if [ "$(uname -s)" = Linux ]; then # elsewhere, torch has only one build
    installed=$(installed_build)
    build=$chosen
    if [ "$chosen" = auto ]; then build=$(choose_build "$installed" "$stale"); fi
    if [ "$build" != "$installed" ]; then
        echo "setup: installing torch's $build build"
        # If the index has no answer, PyPI's larger build is installed below; it runs on a CPU too.
        install_build "$build" || [ "$chosen/$build" = auto/cpu ] ||
            fail "cannot get torch's $build build (see $venv/setup.log); on a machine with" \
                "internet access, run AVSR_TORCH_BUILD=$build $tools/setup.sh"
        rm -f "$venv/.pins" && stale=true
        remove_cuda_libraries
    fi
    if [ -n "${AVSR_TORCH_BUILD:-}" ]; then echo "$chosen" >"$venv/.torch_build"; fi
fi

if $stale; then
    echo "setup: installing the libraries"
    pip_or_fail install --constraint "$pins" "torch==$torch_version"
    # The list is complete. Resolving it again would bring the OpenCV build that needs libGL.
    pip_or_fail install --no-deps --requirement "$pins"
    pip_or_fail install --no-deps --editable "$root"
    echo "$wanted" >"$venv/.pins"
fi

if [ "$*" = --dev ] && ! recorded .dev_pins "$(cksum <"$tools/requirements-dev.txt")"; then
    echo "setup: installing the tools for tests"
    pip_or_fail install --no-deps --requirement "$tools/requirements-dev.txt"
    cksum <"$tools/requirements-dev.txt" >"$venv/.dev_pins"
fi
