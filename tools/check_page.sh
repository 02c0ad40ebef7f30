#!/usr/bin/env bash
# Type-checks and lints the JavaScript and CSS of `avsr serve`. The tools come from npm, once.
#   --write FILE...   formats those files first
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
modules=$root/tools/node_modules
pins=$(cksum <"$root/tools/package-lock.json")
if [ "$(cat "$modules/.pins" 2>/dev/null)" != "$pins" ]; then
    (cd -- "$root/tools" && npm ci --no-audit --no-fund --ignore-scripts)
    echo "$pins" >"$modules/.pins"
fi

if [ $# = 0 ]; then set -- "$root/avsr/web/static"; fi
"$modules/.bin/biome" check --config-path "$root/tools" --error-on-warnings "$@"
"$modules/.bin/tsc" --project "$root/tools/tsconfig.json"
