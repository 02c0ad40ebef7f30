"""The commands that fit a model to one person's lips.

`enrol` makes a "vocabulary": a model that recognises a fixed list of phrases from a few videos
("takes") of each. `adapt` fine-tunes a model of continuous speech.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avsr.cli import options as o


def enrol(
    out: Annotated[Path, Option(metavar="MODEL", help="The vocabulary to make, or to add to.")],
    folder: Annotated[
        Path | None, Argument(help="A sub-folder of videos for each phrase, named as the phrase.")
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="START", help="A lip-reading model or vocabulary to start from."),
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Remove a phrase or a video (PHRASE/FILE) and its mouth crops."
        ),
    ] = None,
    relearn: Annotated[
        bool, Option("--relearn", help="Learn again the videos in FOLDER that --forget removed.")
    ] = False,
    jobs: o.Jobs = None,
    as_json: o.AsJson = False,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Teach a personal vocabulary from a few silent recordings of each phrase."""
    from avsr.personalise.enrolment.enrol import enrol as teach
    from avsr.recognizers.source import find_model

    report = teach(
        folder, out, model and find_model(model), jobs, allow_plugins, forget or (), relearn
    )
    print(json.dumps(asdict(report), ensure_ascii=False) if as_json else report)


def adapt(
    model: Annotated[
        Path, Argument(help="A continuous-speech model, by name or folder. It is not changed.")
    ],
    clips: Annotated[
        Path, Argument(help="A folder of clips with optional .txt transcripts, or one video.")
    ],
    out: Annotated[
        Path, Option(metavar="NEW", help="The model to make. A model already there is not deleted.")
    ],
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="The model or Whisper that labels from the sound.")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The language of the speech [default: detected].")
    ] = None,
    overrides: o.Overrides = None,
    gpus: o.Gpus = None,
    as_json: o.AsJson = False,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Tune a continuous-speech model to a new speaker, from a minute or two of video."""
    from avsr.personalise.adaptation.adapt import adapt as tune
    from avsr.recognizers.source import find_model

    model, teacher = find_model(model), teacher and str(find_model(teacher))
    report = tune(model, clips, out, teacher, language, overrides or (), gpus, allow_plugins)
    print(json.dumps(asdict(report)) if as_json else report)
