#!/usr/bin/env bash
# LRW-AR, from raw video to top-1 accuracy. For the options: ./run.sh --help
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

corpus_name=lrw_ar
config=words
gpu_config=words
demo_config=words_demo
grammar=""
corpus_options=""
corpus_help="                           the folder with train/WORD/ or WORD/train/"
after_demo="  $0 --stage 0 --corpus /path/to/lrw-ar    # unpacked from osf.io/rz49x"

# shellcheck source=tools/recipe.sh
. "$recipe/../../tools/recipe.sh"
