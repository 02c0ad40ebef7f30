# shellcheck shell=bash disable=SC2154
# Prints a recipe's help, or hands its settings and options to `avsr run`. A run.sh sets:
#   recipe          its folder                    corpus_name     the corpus, for avsr prepare
#   config          the default config            gpu_config      the same for all of it on a GPU
#   demo_config     the demo's configs            after_demo      how to use the real corpus
#   corpus_options  its own options of stage 0    corpus_help     their help
#   grammar         a file, or nothing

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
  --config A[,B]           names of shipped configs, or YAML files (default $config)
  --set KEY=VALUE          override a key of the config; may be repeated
  --init MODEL[:PART,...]  start from all or part of a saved model
  --model DIR|NAME         score this model or Whisper, and train nothing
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
for word; do
    case $word in -h | --help) usage && exit ;; esac
done

# shellcheck source=egs/grid/path.sh
. "$recipe/path.sh"
backend=local
# shellcheck source=egs/grid/cmd.sh
. "$recipe/cmd.sh"

settings=(--script "$(dirname -- "${BASH_SOURCE[0]}")/recipe.sh" --folder "$recipe")
settings+=(--corpus-name "$corpus_name" --corpus-options "$corpus_options" --grammar "$grammar")
settings+=(--config "$config" --gpu-config "$gpu_config" --demo-config "$demo_config")
settings+=(--after-demo "$after_demo")
if [ "$backend" = slurm ]; then
    settings+=(--slurm "${cpu_sbatch-}" --slurm "${train_sbatch-}" --slurm "${decode_sbatch-}")
elif [ "$backend" != local ]; then
    echo "run.sh: $recipe/cmd.sh: backend=$backend is unknown; set it to local or slurm" >&2
    exit 2
fi
exec avsr run "${settings[@]}" -- ${1+"$@"} # under set -u, bash 3.2 refuses an empty "$@"
