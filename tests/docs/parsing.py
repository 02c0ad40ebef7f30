"""A command's options as its real parser reads them, with none of its work done."""

import argparse
import runpy
import sys
from functools import cache
from unittest.mock import patch

import typer

from avsr.cli.main import app
from avsr.recipe.experiment import Experiment

PARSED = 99  # an exit status, which also ends a recipe at the first command that checks its options


def parse(program, arguments):
    if program == "python":
        _parse_python(arguments)
    elif arguments == ["--help"]:  # path.sh's test of the environment
        return 0
    elif "overrides" in (options := _parse_avsr(arguments)) and options.get("config"):
        for name in options["config"].split(","):
            Experiment.named(name, options["overrides"] or (), options["streams"])
    return PARSED


def only_names(text):
    """Whether a sentence names a command or an option, as in `avsr enrol`, and is no whole line."""
    program, *arguments = text.split()
    if program != "avsr" or "'" in text:
        return False
    try:
        _parse_avsr(arguments)
    except typer.TyperException as error:
        return any(x in error.format_message() for x in ("Missing", "requires an argument"))
    return len(arguments) == 1 and arguments != ["--help"]


def _parse_avsr(arguments):
    """The options, by name."""
    options = _idle_avsr().main(arguments, "avsr", standalone_mode=False)
    return options or {}  # --help gives 0


@cache
def _idle_avsr():
    """The real command, whose subcommands return their options and do nothing."""
    commands = [typer.main.get_command(app)]
    for command in commands:
        command.callback = dict
        commands += getattr(command, "commands", {}).values()
    return commands[0]


def _parse_python(arguments):
    if "tests.score.sclite" in arguments:  # it has no parser
        return
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_exit(parser):
        parse_args(parser)
        sys.exit(PARSED)

    with patch.object(argparse.ArgumentParser, "parse_args", parse_and_exit):
        assert run_python(arguments) == PARSED


def run_python(arguments):
    """`python SCRIPT ...` or `python -m MODULE ...`, in this process. Gives the exit status."""
    module = arguments[0] == "-m"
    with patch.object(sys, "argv", arguments[1:] if module else arguments):
        try:
            (runpy.run_module if module else runpy.run_path)(sys.argv[0], run_name="__main__")
        except SystemExit as stop:
            return stop.code or 0
    return 0
