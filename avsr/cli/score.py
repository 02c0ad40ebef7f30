"""The command that scores one file of hypotheses."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from avsr.cli import options as o


def score(
    ref: Annotated[Path, Argument(help="References, as a Kaldi text file.")],
    hyp: Annotated[Path, Argument(help="Hypotheses, with the same ids.")],
    as_json: o.AsJson = False,
) -> None:
    """WER, CER and BLEU of one file of hypotheses."""
    from avsr.score.files import score_files

    scores = score_files(ref, hyp)
    print(json.dumps(asdict(scores)) if as_json else scores.summary())
