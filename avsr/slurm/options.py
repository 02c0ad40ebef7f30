"""Parses the sbatch options that are set in a recipe's `cmd.sh`, as in Kaldi and ESPnet."""

import re
import shlex
import shutil

from avsr.errors import UserError

_RESERVED = {"array", "nodes", "ntasks", "ntasks-per-node", "job-name", "output", "error", "chdir"}
_NO_LIMIT = 365 * 24 * 60  # minutes

Options = dict[str, str | bool]


def parse_options(text: str) -> Options:
    """Parse long options such as `--time=4:00:00`. A flag with no value maps to True."""

    def mistake(fix: str) -> UserError:
        return UserError(f"cmd.sh (--slurm '{text}'): {fix}")

    try:
        words = shlex.split(text)
    except ValueError:
        raise mistake("a quotation mark is not closed; close it") from None
    options: Options = {}
    key = ""
    for word in words:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            options[key] = value if equals else True
        elif options.get(key) is True and not word.startswith("-"):
            options[key] = word
        else:
            raise mistake(f"cannot read '{word}'; write long options, such as --partition=gpu")
    if taken := _RESERVED & options.keys():
        raise mistake(f"avsr sets --{min(taken)} itself; remove it (see --nj, --ngpu, --num-nodes)")
    if "time" not in options:
        raise mistake("has no time limit; add one, such as --time=4:00:00")
    if not re.fullmatch("[1-9][0-9]*", str(options.get("cpus-per-task", 1))):
        raise mistake("--cpus-per-task needs a whole number")
    if not shutil.which("srun"):
        raise mistake("this machine has no Slurm; run on a login node, or set backend=local")
    return options


def minutes(limit: str) -> int:
    """Convert sbatch's `--time` to whole minutes, from min[:s], h:min:s or days-h[:min[:s]]."""
    if not (match := re.fullmatch("(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", limit)):
        return _NO_LIMIT  # a word such as UNLIMITED, or what sbatch will refuse
    days, fields = match[1], [int(field) for field in match[2].split(":")]
    hours, rest, *_ = [*fields, 0] if days or len(fields) == 3 else [0, *fields]
    return 60 * (24 * int(days or 0) + hours) + rest or _NO_LIMIT
