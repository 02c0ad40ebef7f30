# shellcheck shell=bash disable=SC2154,SC2034
# Reads the options of a run.sh into the variables that tools/recipe.sh uses.

usage() {
    cat <<EOF
usage: $0 [options]

  --stage N                first stage (default 0): 0 prepare, 1 mouth crops, 2 features,
                           3 train, 4 decode, 5 score and report
  --stop-stage N           last stage (default 5)
  --corpus DIR             the corpus (default: a small synthetic demo)
$corpus_help
  --dev-clips N            the size of a dev set that is cut from the training clips
  --labelled N             keep the transcripts of only N training clips
  --unlabelled DIR         more video to learn from, without transcripts
  --out DIR                where results go (default: the recipe's folder)
  --config A[,B]           names in conf/, or YAML files (default $config)
  --set KEY=VALUE          override a key of the config; may be repeated
  --init MODEL[:PART,...]  start from all or part of a saved model
  --model DIR              score this saved or imported model, and train nothing
  --allow-plugins          let that model import the outside code that it names
  --tag T                  the folder in exp/ (default: the config, overrides and seed)
  --streams v,a,av         lips, sound, both (default: all)
  --snr clean,5,0,-5       noise levels to decode at, in dB
  --noise A[,B]            babble (default), white, speaker (one other sentence), or a folder
  --damage A[,B]           also decode with the lips covered, blurred, dropped or turned away,
                           or the sound muted, early=MS or late=MS
  --on test|dev            decode the test sets (default), or the dev set to tune on
  --seed N                 of training and of the test noise (default 0)
  --[no-]compress          store the crops as JPEG (default: for a large corpus)
  --nj N                   worker processes (default: one a core), or Slurm jobs (up to 32)
  --ngpu N                 GPUs of each node; 0 keeps to the CPU (default: 1 if there is one)
  --num-nodes N            nodes to train and decode on; cmd.sh sets up Slurm
EOF
}

fail() {
    echo "run.sh: $*" >&2
    exit 2
}

# An existing file or folder by its full path; anything else as it is.
absolute() {
    if [ -d "$1" ]; then
        (CDPATH='' cd -- "$1" && pwd -P)
    elif [ -f "$1" ]; then
        echo "$(absolute "$(dirname -- "$1")")/$(basename -- "$1")"
    else
        echo "$1"
    fi
}

stage=0 stop_stage=5 out="" demo=true trained="" choices="" chosen="" given="" single=false
data=() named=() model=() seed=() noise=() jobs=() gpus=() storage=() plugins=()
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --compress | --no-compress) storage=("$1") && shift && continue ;;
    --allow-plugins) plugins=("$1") && shift && continue ;;
    --*=*) flag=${1%%=*} value=${1#*=} ;;
    *) flag=$1 value=${2-} && if [ $# -gt 1 ]; then shift; fi ;;
    esac
    shift
    [[ $flag != --* ]] || flag=${flag//_/-} # Kaldi's habit: --stop_stage
    # The shell leaves the tilde of --out=~/x as it is.
    case $value in \~/*) value=$HOME/${value#\~/} ;; esac
    case $flag in
    --stage) stage=$value ;;
    --stop-stage) stop_stage=$value ;;
    --out) out=$value ;;
    --config) chosen=$value ;;
    --model) given=$value && named+=("$flag" "$value") ;;
    --tag | --init) named+=("$flag" "$value") ;;
    --set | --streams) model+=("$flag" "$value") ;;
    --seed) seed=(--seed "$value") ;;
    --snr | --noise | --damage | --on) noise+=("$flag" "$value") ;;
    --nj) jobs=(--nj "$value") ;;
    --ngpu | --num-nodes) gpus+=("$flag" "$value") ;;
    *)
        [[ " --corpus --dev-clips --labelled --unlabelled $corpus_options " == *" $flag "* ]] ||
            fail "unknown option '$flag'; see $0 --help"
        data+=("$flag" "$value")
        choices+="$flag $(absolute "$value")"$'\n'
        ;;
    esac
    case $value in "" | --*) fail "$flag needs a value; see $0 --help" ;; esac
    case $flag in
    --stage | --stop-stage) [[ $value == [0-5] ]] || fail "$flag $value: the stages are 0 to 5" ;;
    --nj | --num-nodes) [[ $value =~ ^[1-9][0-9]*$ ]] || fail "$flag $value: give a whole number from 1" ;;
    --seed) [[ $value =~ ^[0-9]+$ ]] || fail "$flag $value: give a whole number" ;;
    --ngpu)
        [[ $value =~ ^[0-9]+$ ]] || fail "$flag $value: give a whole number"
        ngpu=$value
        ;;
    --tag) single=true ;;
    --init) single=true trained=$flag ;;
    --config) trained=$flag ;;
    --set) [[ $value != model.* ]] || single=true ;;
    --corpus) demo=false corpus=$value ;;
    --download) demo=false downloads=true ;;
    --overlapped-list) [ -f "$value" ] || fail "$value: no such file; check $flag" ;;
    esac
done
[ "$stage" -le "$stop_stage" ] || fail "--stage $stage comes after --stop-stage $stop_stage"
[ -z "$given" ] || [ -z "$trained" ] || fail "--model trains nothing; leave out $trained"
if [ -n "${corpus:-}" ] && [ -z "${downloads:-}" ] && [ ! -e "$corpus" ]; then
    fail "$corpus: no such folder; give --corpus the folder of the unpacked corpus"
fi
