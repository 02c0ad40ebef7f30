#!/usr/bin/env bash
# LRW, from raw video to top-1 accuracy. For the options: ./run.sh --help
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

corpus_name=lrw
config=words
gpu_config=words
demo_config=words_demo
grammar=""
corpus_options=""
corpus_help="                           lipread_mp4, or the folder above it"
after_demo="  $0 --stage 0 --corpus /path/to/lipread_mp4    # under a licence from the BBC"

# shellcheck source=tools/recipe.sh
. "$recipe/../../tools/recipe.sh"
