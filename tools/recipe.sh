# shellcheck shell=bash disable=SC2154
# The six stages of every recipe.
#
# A run.sh describes its corpus and then sources this file, which hands over to `avsr run` (see
# recipe_start.sh). That command locks --out, and starts this file as a script for each stage.
if [ "${BASH_SOURCE[0]}" != "$0" ]; then
    # shellcheck source=tools/recipe_start.sh
    . "$(dirname -- "${BASH_SOURCE[0]}")/recipe_start.sh"
fi

set -e
current_stage=$1 recipe=$2 corpus_name=$3 out=$4
shift 4 # "$@" now holds the stage's options, such as --config
# shellcheck source=egs/grid/cmd.sh
. "$recipe/cmd.sh"

# Whether stage $1 is to run. If so, it is announced as $2.
stage() {
    [ "$1" = "$current_stage" ] && printf '\nstage %s: %s\n' "$1" "$2" >&2
}

# Shows a command in a form that can be copied, and then runs it.
run() {
    local word line="+"
    for word in "$@"; do
        case $word in
        "" | *[!A-Za-z0-9_./,=:+-]*) line+=" $(printf '%q' "$word")" ;;
        *) line+=" $word" ;;
        esac
    done
    echo "$line" >&2
    "$@"
}

if stage 0 "prepare the corpus"; then
    run avsr prepare "$corpus_name" --out "$out" "$@"
fi

if stage 1 "landmarks and mouth crops"; then
    run "${cpu_cmd[@]}" avsr roi --out "$out" "$@"
fi

if stage 2 "sound, statistics and tokens"; then
    run "${cpu_cmd[@]}" avsr features --out "$out" "$@"
fi

if stage 3 "train"; then
    run "${train_cmd[@]}" avsr train --out "$out" "$@"
fi

if stage 4 "decode"; then
    run "${train_cmd[@]}" avsr decode --out "$out" "$@"
fi

if stage 5 "score and report"; then
    run avsr report --out "$out" "$@"
fi
