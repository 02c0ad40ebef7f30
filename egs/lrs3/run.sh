#!/usr/bin/env bash
# LRS3, from raw video or prepared crops to WER. For the options: ./run.sh --help
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

corpus_name=lrs3
config=lrs_small
gpu_config=lrs_video
demo_config=demo_lrs
grammar=""
corpus_options=""
corpus_help="                           the folder of pretrain, trainval and test, or Auto-AVSR's crops"
after_demo="  $0 --stage 0 --corpus /path/to/lrs3    # your own copy; see docs/lrs.md"

# shellcheck source=tools/recipe.sh
. "$recipe/../../tools/recipe.sh"
