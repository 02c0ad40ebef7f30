"""The `avsr corpus build` command, which transcribes raw videos and cuts them into clips.

Whisper decodes each video in two passes. Clips on which the passes disagree are dropped, as are
those that fail the other filters. The rest are listed in the table `clips.tsv`.
"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from avsr.corpora.build.settings import PAGE, Labelling, Limits
from avsr.errors import UserError

corpus = Typer(help="Make a corpus of your own.", rich_markup_mode=None)


@corpus.command()
def build(
    videos: Annotated[list[Path], Argument(help="Videos, or folders of them. They are only read.")],
    out: Annotated[Path, Option(metavar="DIR", help="The corpus to make, or to add to.")],
    words: Annotated[
        int | None, Option(min=2, metavar="N", help="Cut 1.2 s clips of the N commonest words.")
    ] = None,
    model: Annotated[
        str | None, Option(help="A Whisper model's name or folder [default: openai/whisper-small].")
    ] = None,
    language: Annotated[
        str | None, Option(help="A code such as en or ar [default: detected].")
    ] = None,
    grammar: Annotated[
        Path | None, Option(metavar="FILE", help="Restrict Whisper to this closed grammar.")
    ] = None,
    subtitles: Annotated[
        bool, Option(help="Take words from the subtitles beside a video, if it has any.")
    ] = True,
    audio_track: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The audio track to read [default: the main one]."),
    ] = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="The lowest mean confidence of a clip's words.")
    ] = Limits.min_confidence,
    max_disagreement: Annotated[
        float, Option(min=0, max=1, help="The most that the two passes may differ, as a share.")
    ] = Limits.max_disagreement,
    min_agreement: Annotated[
        float, Option(min=-1, max=1, help="The lowest correlation of mouth and sound.")
    ] = Limits.min_agreement,
    min_face: Annotated[
        float, Option(min=0, help="The smallest face, in pixels from forehead to chin.")
    ] = Limits.min_face,
    max_yaw: Annotated[
        float, Option(min=0, help="The largest head turn, in degrees.")
    ] = Limits.max_yaw,
    max_pitch: Annotated[
        float, Option(min=0, help="The largest nod, in degrees.")
    ] = Limits.max_pitch,
    min_words: Annotated[
        int, Option(min=1, help="The fewest words in a sentence.")
    ] = Limits.min_words,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="List only these videos. The earlier table is set aside."),
    ] = False,
) -> None:
    """Cut labelled clips of speaking faces from raw videos."""
    from avsr.corpora.build.build import build_corpus
    from avsr.text.scripts import language_code

    labelling = Labelling(model, language_code(language) or None, grammar, subtitles, audio_track)
    limits = Limits(
        min_confidence, max_disagreement, min_agreement, min_face, max_yaw, max_pitch, min_words
    )
    outcome = build_corpus(videos, out, labelling, limits, words, overwrite)
    print(f"Kept {outcome.kept} clips ({outcome.minutes:.1f} minutes)")
    for reason, count in outcome.dropped.most_common():
        print(f"Dropped {count}: {reason}")
    page = outcome.folder / PAGE
    if not outcome.kept:
        raise UserError(f"{out}: no clip was kept; {page} shows why")
    print(f"Added {outcome.added} new clips to {outcome.folder}, which now lists {outcome.total}")
    recipe = ["egs/custom/run.sh", "--corpus", str(outcome.folder)]
    recipe += ["--language", labelling.language] if labelling.language else []
    print(f"Review them in {page}, and train with {shlex.join(recipe)}")
    if outcome.failed:
        raise UserError(
            f"{len(outcome.failed)} of the videos could not be used: {outcome.failed[0]}"
        )
