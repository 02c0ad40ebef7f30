"""A recipe that takes seconds: a few real clips and a tiny network."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from signal import SIG_DFL, SIGINT, SIGKILL, signal

from tests import toy

ROOT = Path(__file__).parents[2]


def recipe_in(folder, cmd):
    """GRID's, with more lines in its `cmd.sh`. Returns the command that runs it."""
    script = (ROOT / "egs/grid/run.sh").read_text().replace("$recipe/../..", str(ROOT))
    (folder / "run.sh").write_text(script)
    (folder / "conf").symlink_to(ROOT / "egs/grid/conf")
    (folder / "path.sh").write_text(f"PATH='{Path(sys.executable).parent}':$PATH\n")
    (folder / "cmd.sh").write_text((ROOT / "egs/grid/cmd.sh").read_text() + cmd)
    return ["bash", folder / "run.sh"]


def make_recipe(folder, real_data, cmd=""):
    source, corpus = real_data / "grid/corpus", folder / "corpus"
    for speaker, count in (("s1", 12), ("s2", 2)):
        (corpus / speaker).mkdir(parents=True)
        for video in sorted((source / speaker).iterdir())[:count]:
            (corpus / speaker / video.name).symlink_to(video)
    (corpus / "alignments").symlink_to(source / "alignments")
    options = ["--unseen-speakers=s2", f"--config={toy.SCALED}/compact.yaml", "--tag=tiny"]
    options += ["--set=train.epochs=12", "--set=train.batch_size=2", "--snr=clean,0", "--ngpu=0"]
    return [*recipe_in(folder, cmd), "--corpus", corpus, *options]


@contextmanager
def started(command):
    """Whatever is left of it at the end is killed."""
    env, pipe = os.environ | {"OMP_NUM_THREADS": "1"}, subprocess.PIPE
    # Tests that a shell runs in the background ignore Ctrl-C, and their children inherit that.
    interruptible = partial(signal, SIGINT, SIG_DFL)
    with subprocess.Popen(
        command,
        stdout=pipe,
        stderr=pipe,
        text=True,
        env=env,
        start_new_session=True,
        preexec_fn=interruptible,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, SIGKILL)


def hypotheses(out):
    files = [x for name in ("text", "ctm") for x in out.glob(f"exp/tiny/*/decode/*/{name}")]
    assert files
    return {file.relative_to(out): file.read_text() for file in files}
