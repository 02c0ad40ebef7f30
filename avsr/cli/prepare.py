"""The commands that prepare a corpus (stage 0 of a recipe) and check it.

Test speakers are "unseen" if they are not in the training set, and otherwise "overlapped".
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from avsr.cli import options as o


def prepare(
    name: Annotated[
        str,
        Argument(
            metavar="CORPUS",
            help="custom, grid, grid_words, lrs2, lrs3, lrw, lrw_ar, or package.module:Name.",
        ),
    ],
    out: o.Out = Path(),
    corpus: Annotated[
        Path | None, Option(metavar="DIR", help="Your copy. Default: a demo.")
    ] = None,
    download: Annotated[str | None, Option(metavar="s1,s2|all", help="Download GRID.")] = None,
    overlapped_list: Annotated[Path | None, Option(metavar="FILE", help="Test clips.")] = None,
    unseen_speakers: Annotated[str | None, Option(metavar="s2,s3", help="Test speakers.")] = None,
    dev_clips: Annotated[
        int | None, Option(metavar="N", min=1, help="The size of a dev set cut from training.")
    ] = None,
    labelled: Annotated[
        int | None, Option(metavar="N", min=1, help="Keep the text of only N training clips.")
    ] = None,
    unlabelled: Annotated[
        Path | None, Option(metavar="DIR", help="More videos to train on, without text.")
    ] = None,
    language: o.Spelling = None,
    jobs: o.Jobs = None,
) -> None:
    """Stage 0: read a corpus and divide it into train, dev and test sets."""
    from avsr.recipe.prepare import prepare

    prepare(
        name,
        out,
        corpus=corpus,
        download=download,
        overlapped_list=overlapped_list,
        unseen_speakers=unseen_speakers,
        dev_clips=dev_clips,
        labelled=labelled,
        unlabelled=unlabelled,
        language=language,
        jobs=jobs,
    )


def check(
    data: Annotated[
        Path, Argument(metavar="DATA", help="A folder or table of videos, or a recipe's --out.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE.png", help="The contact sheet. Default: avsr_check.png.")
    ] = None,
    language: o.Spelling = None,
    every: Annotated[bool, Option("--all", help="List every case, not the first 20.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing --out.")] = False,
    jobs: o.Jobs = None,
) -> None:
    """Find what is wrong with videos and transcripts. The exit status is 1 if anything is."""
    from avsr.recipe.checking.check import check
    from avsr.text.scripts import language_code

    report, problems = check(data, out, language_code(language), every, jobs, overwrite)
    print(report)
    if problems:
        raise Exit(1)
