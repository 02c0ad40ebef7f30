#!/usr/bin/env bash
# GRID's 51 words, each in a clip of its own. For the options: ./run.sh --help
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

corpus_name=grid_words
config=words
gpu_config=words
demo_config=words_demo
grammar=""
corpus_options="--download --overlapped-list --unseen-speakers"
corpus_help="  --download s1,s2|all, --overlapped-list FILE, --unseen-speakers s2,s3
                           as in egs/grid; these and the three below choose whole sentences"
after_demo="  $0 --stage 0 --download s1,s2,s3,s4    # or --corpus /path/to/grid"

# shellcheck source=tools/recipe.sh
. "$recipe/../../tools/recipe.sh"
