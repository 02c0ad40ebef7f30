#!/usr/bin/env bash
# Your own videos, to a trained and scored model. For the options: ./run.sh --help
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

corpus_name=custom
config=custom # stage 0 writes it, as data/custom.yaml
gpu_config=custom
demo_config=custom
grammar=""
corpus_options="--language --unseen-speakers"
corpus_help="                           a folder of videos or a table of them; see docs/custom.md
  --language CODE          en spells out numbers; ar, el, fa and tr join variant spellings
  --unseen-speakers A,B    speakers to test on and not train on (default: the smallest)"
after_demo="  avsr check /path/to/videos && $0 --stage 0 --corpus /path/to/videos"

# shellcheck source=tools/recipe.sh
. "$recipe/../../tools/recipe.sh"
