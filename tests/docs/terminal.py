"""Runs a line in bash, where `avsr` and `python` hand their arguments to this process.

A recipe calls `avsr` seven times, and importing torch for each would take most of the test's time.
"""

import io
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

_HAND_OVER = """#!{python} -IS
import json, os, sys
if sys.argv[1:2] == ["run"]:  # it starts the other commands, and waits for them
    os.execv({avsr!r}, sys.argv)
channel = int(os.environ["CHANNEL"])
os.write(channel, json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\\n")
status, out, err = json.loads(open(channel).readline())
print(out, end=""), print(err, end="", file=sys.stderr), sys.exit(status)
"""


def install(folder):
    folder.mkdir(parents=True)
    avsr = str(Path(sys.executable).with_name("avsr"))
    for name in ("avsr", "python"):
        (folder / name).write_text(_HAND_OVER.format(python=sys.executable, avsr=avsr))
        (folder / name).chmod(0o755)


def type_in(line, folder, programs, execute):
    """Gives the status and the output. `execute(program, arguments)` stands for `programs`."""
    ours, theirs = socket.socketpair()
    env = {"CHANNEL": str(theirs.fileno()), "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryFile("w+") as output:
        with theirs:
            shell = subprocess.Popen(
                ["bash", "-ec", line],
                cwd=folder,
                env=os.environ | env,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        with shell, ours, ours.makefile() as requests:
            for request in requests:
                ours.sendall(json.dumps(_answer(execute, *json.loads(request))).encode() + b"\n")
        output.seek(0)
        return shell.returncode, output.read()


def _answer(execute, words, folder, env):
    with (
        chdir(folder),
        patch.dict(os.environ, env),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        return execute(Path(words[0]).name, words[1:]), out.getvalue(), err.getvalue()
