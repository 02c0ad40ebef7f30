# shellcheck shell=bash disable=SC2154
# The stages that every recipe runs. A run.sh sets these and then sources this file:
#   recipe          its folder                  corpus_name   for avsr prepare
#   config          the default config          grammar       a file, or empty
#   corpus_options  more flags for stage 0      corpus_help   their help
#   after_demo      how to use the real corpus  gpu_config    the default with a GPU
#   demo_config     the demo's configs
# Arrays are expanded as ${a[@]+"${a[@]}"}, since bash 3.2 takes an empty one for unset.

# shellcheck source=tools/recipe_options.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/recipe_options.sh"

# Shows a command as it can be copied, then runs it.
run() {
    local word line=""
    for word in "$@"; do
        case $word in
        "" | *[!A-Za-z0-9_./,=:+-]*) line+=" $(printf '%q' "$word")" ;;
        *) line+=" $word" ;;
        esac
    done
    echo "+$line" >&2
    "$@"
}

# Writes the text $1 to the file $2, unless it is there already.
keep() {
    if [ -f "$2" ] && [ "$(cat "$2")" = "${1%$'\n'}" ]; then return; fi
    printf %s "$1" 2>/dev/null >"$2.draft" || fail "$2: cannot be written; make room and rerun"
    mv "$2.draft" "$2"
}

# Whether the path $1, which need not exist, is spelt as one in the folder $2.
inside() {
    [ "$1" -ef "$2" ] || { [ "$1" != "$(dirname -- "$1")" ] && inside "$(dirname -- "$1")" "$2"; }
}

# Keeps other runs out of $out until this one ends, also between its stages.
hold() {
    [ -d "$out" ] && [ -w "$out" ] || return 0 # the stage itself will say what is wrong
    [ "${AVSR_HOLDS-}" != "$(absolute "$out")" ] || return 0
    exec 9<>"$out/.run_lock"
    avsr hold --out "$out" <&9
    AVSR_HOLDS=$(absolute "$out")
    export AVSR_HOLDS
}

# Whether stage $1 is to run; if so, announces it as $2.
begins() {
    [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] || return 1
    # Stage 4 crops the few clips that a given model needs.
    [[ -z $given || $1 != [123] ]] || return 1
    printf '\nstage %s: %s\n' "$1" "$2" >&2
}

# The demo never shares a folder with real results. A marker sends later stages after it.
base=${out:-$recipe}
if [ "$base" -ef . ]; then base=.; fi
marker=$base/.use_demo
if [ "$stage" = 0 ] && $demo &&
    { [ -z "$out" ] || grep -qs '"synthetic": false' "$base/data/corpus.json"; }; then
    out=$base/demo
elif [ "$stage" != 0 ] && $demo && [ -e "$marker" ]; then
    out=$base/demo
else
    out=$base
fi

# shellcheck source=egs/grid/path.sh
. "$recipe/path.sh"
backend=local
# shellcheck source=egs/grid/cmd.sh
. "$recipe/cmd.sh"
case $backend in
local) slurm=() ;;
slurm) slurm=(--slurm "${cpu_sbatch-}" --slurm "${train_sbatch-}" --slurm "${decode_sbatch-}") ;;
*) fail "$recipe/cmd.sh: backend=$backend is unknown; set it to local or slurm" ;;
esac
cpu_jobs=(${jobs[@]+"${jobs[@]}"} ${slurm[@]+"${slurm[@]:0:2}"})
cpu=(${cpu_cmd[@]+"${cpu_cmd[@]}"} avsr)
gpu=(${train_cmd[@]+"${train_cmd[@]}"} avsr)
model=(--out "$out" ${model[@]+"${model[@]}"})
training=("${model[@]}" ${seed[@]+"${seed[@]}"} ${gpus[@]+"${gpus[@]}"})
decoding=("${training[@]}" ${noise[@]+"${noise[@]}"} ${jobs[@]+"${jobs[@]}"})
decoding+=(${slurm[@]+"${slurm[@]:4:2}"})
# A config is the user's own, so the parts that it names may be loaded.
if [ -z "$given" ]; then plugins=(--allow-plugins); else decoding+=(--model "$given"); fi
training+=(${named[@]+"${named[@]}"})
if [ -n "$grammar" ]; then training+=(--grammar "$grammar"); fi

# Checks the options, and sets configs, tags and tagged. $1 is the default, which --config replaces.
plan() {
    local planned tag trains=--trains config=$1
    if $single; then config=${config%%,*}; fi # these options cannot serve two models
    config=${chosen:-$config}
    if [ "$config" = custom ]; then config=$out/data/custom.yaml; fi # written by stage 0
    if [ "$stage" -gt 3 ]; then trains=--no-trains; fi
    planned=$(avsr plan --config "$config" "${training[@]}" ${noise[@]+"${noise[@]}"} $trains \
        ${slurm[@]+"${slurm[@]}"})
    configs=$config tags=() tagged=()
    while IFS= read -r tag; do tags+=("$tag") tagged+=(--tag "$tag"); done <<<"$planned"
}
if [ "$stage" = 0 ] && $demo; then
    config=$demo_config
elif [ "$stage" != 0 ] && [ -f "$out/.default_config" ]; then
    config=$(cat "$out/.default_config")
fi
if [ "${chosen:-$config}" != custom ]; then plan "$config"; fi

# Stage 0 refuses an --out in the corpus, and nothing may be written there first.
if ! inside "$out" "${corpus:-}"; then
    if [ "$stage" = 0 ]; then mkdir -p "$out" 2>/dev/null || true; fi
    hold
fi

if begins 0 "prepare the corpus"; then
    run avsr prepare "$corpus_name" --out "$out" ${data[@]+"${data[@]}"} ${jobs[@]+"${jobs[@]}"}
    hold
    if [ "$out" = "$base" ]; then rm -f "$marker"; else keep "" "$marker"; fi
    # The complete corpus gets the larger model on a GPU.
    if [[ -d $out/data/unseen || -d $out/data/complete ]] && [ "${ngpu:-1}" != 0 ] &&
        { [ "$backend" = slurm ] || nvidia-smi -L &>/dev/null; }; then
        config=$gpu_config
        plan "$config"
    fi
    keep "$config" "$out/.default_config"
    keep "$choices" "$out/.choices"
elif [ -f "$out/.choices" ] && other=$(printf %s "$choices" | grep -Fxv -m 1 -f "$out/.choices"); then
    fail "$other: stage 0 ran without this in $out; use --stage 0, or another --out"
fi
if [ "${chosen:-$config}" = custom ] && [ "$stop_stage" != 0 ]; then
    [ -f "$out/data/custom.yaml" ] || fail "$out: no prepared corpus here; run --stage 0 first"
    plan custom
fi

if begins 1 "landmarks and mouth crops"; then
    run "${cpu[@]}" roi --config "$configs" "${model[@]}" ${cpu_jobs[@]+"${cpu_jobs[@]}"} \
        ${storage[@]+"${storage[@]}"}
fi

if begins 2 "sound, statistics and tokens"; then
    run "${cpu[@]}" features --config "$configs" "${model[@]}" ${cpu_jobs[@]+"${cpu_jobs[@]}"}
fi

if begins 3 "train"; then
    run "${gpu[@]}" train --config "$configs" "${training[@]}" ${slurm[@]+"${slurm[@]:2:2}"}
fi

if begins 4 "decode"; then
    run "${gpu[@]}" decode "${tagged[@]}" "${decoding[@]}" ${plugins[@]+"${plugins[@]}"}
fi

if begins 5 "score and report"; then
    run avsr report --out "$out" "${tagged[@]}"
    for tag in "${tags[@]}"; do echo "report: $out/exp/$tag/report.html" >&2; done
    if grep -qs '"synthetic": true' "$out/data/corpus.json"; then
        printf '\nThat was the synthetic demo. For real speakers:\n%s\n' "$after_demo" >&2
    fi
fi
