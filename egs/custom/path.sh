# shellcheck shell=bash
# Source this to put the avsr command on PATH: . ./path.sh
# shellcheck source=tools/activate.sh
. "$(dirname -- "${BASH_SOURCE[0]:-$0}")/../../tools/activate.sh"
