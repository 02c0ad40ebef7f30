#!/usr/bin/env bash
# GRID, from raw video to CER, WER and BLEU. For the options: ./run.sh --help
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

corpus_name=grid
config=compact
gpu_config=compact_wide # the default for the complete corpus on a GPU
demo_config=demo,demo_conformer
grammar=$recipe/conf/grammar.txt
corpus_options="--download --overlapped-list --unseen-speakers"
corpus_help="  --download s1,s2|all     fetch these speakers (about 400 MB each)
  --overlapped-list FILE   a published list of overlapped test clips (default: a seeded split)
  --unseen-speakers s2,s3  the speakers to hold out (default: s1,s2,s20,s22)"
after_demo="  $0 --stage 0 --download s1,s2,s3,s4    # four speakers, 1.7 GB; 'all' is 14 GB
  $0 --stage 0 --corpus /path/to/grid    # a copy that you have"

# shellcheck source=tools/recipe.sh
. "$recipe/../../tools/recipe.sh"
