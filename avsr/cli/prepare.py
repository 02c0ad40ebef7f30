"""The `avsr prepare` command, which is stage 0 of a recipe."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
