"""The commands that score hypotheses and compare experiments, named by tag (folder in `exp/`)."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from avsr.cli import options as o


def score(
    ref: Annotated[Path, Argument(help="References: Kaldi text, sclite's trn, CSV or TSV.")],
    hyp: Annotated[Path, Argument(help="Hypotheses with the same ids, in any of those formats.")],
    normalise: Annotated[
        bool,
        Option(
            "--normalise",
            "--normalize",
            help="Ignore case, punctuation and the way that numbers are written.",
        ),
    ] = False,
    language: Annotated[
        str | None, Option(metavar="CODE", help="For --normalise, such as de. Default: en.")
    ] = None,
    layout: Annotated[
        Literal["auto", "kaldi", "lines"],
        Option(help="kaldi: each line's first word is its id. lines: no ids; pair lines in order."),
    ] = "auto",
    as_json: o.AsJson = False,
) -> None:
    """WER, CER and BLEU of one file of hypotheses."""
    from avsr.score.files import score_files

    scores = score_files(ref, hyp, normalise=normalise, language=language, layout=layout)
    print(json.dumps(asdict(scores)) if as_json else scores.summary())


def compare(
    a: Annotated[
        str, Argument(help="A tag or an experiment's folder. Add :v, :a or :av for streams.")
    ],
    b: Annotated[str, Argument(help="Another experiment, or other streams of the same.")],
    out: o.Out = Path(),
    speaker: Annotated[str | None, Option(help="Use only this speaker's clips.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Compare two experiments, with a paired bootstrap test."""
    from avsr.recipe.compare import Comparison

    found = Comparison(a, b, out, speaker)
    print(json.dumps(found.as_dicts(), indent=2, ensure_ascii=False) if as_json else found.screen())
