"""The commands of the manual that are parsed but not run, and why."""

import re

# Each pattern is sought in "page#heading: command".
EXCUSES = {
    r"--ngpu [1-9]|--config (auto_avsr|lrs_video)|check_gpu\.sh": "needs a GPU",
    r"--slurm": "needs a cluster; tests/egs/test_cluster.py starts one",
    r"--download|pip install|--model auto-avsr": "needs the network",
    r"tools/(setup|test)\.sh": "it is what runs this test",
    r"avsr serve|tensorboard ": "runs until it is stopped; tests/web runs the page",
    r"tools[/.]benchmark|corpus_building\.md#On GRID": "a benchmark",
    r"tests\.score\.sclite": "needs SCTK; tests/score/test_sclite.py runs its code",
    r"^docs/extending\.md": "tests/test_extending.py runs this page",
}


def excused(step):
    return any(re.search(pattern, str(step)) for pattern in EXCUSES)
