# shellcheck shell=bash
# Source this to have avsr: that of the active environment, or else tools/venv, made if need be.
avsr_tools=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" && pwd -P)
avsr_found=$(command -v avsr || true)
if [ -z "$avsr_found" ] || [ "$avsr_found" -ef "$avsr_tools/venv/bin/avsr" ] ||
    ! "$avsr_found" --help >/dev/null 2>&1; then
    "$avsr_tools/setup.sh" || return
    export PATH="$avsr_tools/venv/bin:$PATH"
fi
unset avsr_tools avsr_found
