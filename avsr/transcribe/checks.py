"""Rejects a recording that the model cannot transcribe, and warns of untranscribed speech.

A view is an input modality: "v" (video), "a" (audio) or "av" (both). A `Window` is about 25 s of
the recording, a `Stretch` is one speaker's turn or a pause, and `Unread` is untranscribed speech.
"""

import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from avsr.clock import FPS
from avsr.console import log
from avsr.data.streams import VIEWS, View, parse_views
from avsr.errors import UserError
from avsr.media.source import Source
from avsr.recognizers.base import RecognizerSpec
from avsr.recognizers.named.catalogue import LIP_READER
from avsr.transcribe.transcript import (
    NO_STREAM,
    OFF_SCREEN,
    OTHER_SPEAKER,
    UNINTELLIGIBLE,
    Stretch,
    Unread,
)
from avsr.transcribe.windows import Window

_LACKS = {"video": "no face", "audio": "no sound"}
_HEADER_TOLERANCE = FPS // 2  # frames by which a header may exceed the true length
_TIMES_SHOWN = 3


class NoSoundError(UserError):
    """The model needs sound and the recording has none, so only a lip model could read it."""


def allowed_views(spec: RecognizerSpec, streams: str | None) -> list[View]:
    """The model's views that `--streams` allows, from worst to best."""
    known = spec.views
    if streams is None:
        return known
    asked = parse_views(streams)
    if len(asked) > 1 or asked[0] not in known:
        fix = (
            f"; to read lips, add --model {LIP_READER}"
            if known == ["a"] and len(asked) == 1
            else ""
        )
        raise UserError(f"--streams {streams}: {spec.name} reads one of {', '.join(known)}{fix}")
    return known if asked == ["av"] else asked


def check_face(name: str, face: int | None, faces: set[int]) -> None:
    """Refuse a `--face` that is not among the recording's."""
    if face and face not in faces:
        shown = ", ".join(map(str, sorted(faces))) or "none"
        raise UserError(f"{name}: has no face {face} (its faces: {shown}); change --face")


def report_unread(name: str, unread: Sequence[Unread], face: int | None) -> None:
    """Warn once for each reason why speech has no words, giving the first few times."""
    off_screen = [x for x in unread if x.speaker.startswith(OFF_SCREEN)]
    faces = [x for x in unread if not x.speaker.startswith(OFF_SCREEN)]
    left_out = f"was left out by --face {face}"
    for candidates, reason, outcome in [
        (unread, UNINTELLIGIBLE, "could not be read"),
        (unread, NO_STREAM, "lacks the face or the sound that this model reads"),
        (faces, OTHER_SPEAKER, f"by other faces {left_out}"),
        (off_screen, OTHER_SPEAKER, f"that matched no face {left_out}, and may be that face's"),
    ]:
        if spans := [each for each in candidates if each.reason == reason]:
            seconds = sum(each.end - each.start for each in spans)
            times = ", ".join(f"{x.start:.1f}-{x.end:.1f} s" for x in spans[:_TIMES_SHOWN])
            times += f" and {len(spans) - _TIMES_SHOWN} more" * (len(spans) > _TIMES_SHOWN)
            log.warning("%s: %.1f s of speech %s (%s)", name, seconds, outcome, times)


@dataclass
class RecordingChecks:
    """Checks one recording before it is transcribed, at each window, and at the end."""

    spec: RecognizerSpec
    name: str
    warnings: list[str]  # the source appends to this list while it is decoded
    views: list[View]
    face: int | None  # the number of the only face to transcribe, from `--face`

    _people: set[int] = field(default_factory=set)
    _has_sound: bool = False
    _has_words: bool = False
    _has_unread: bool = False
    _logged: int = 0  # how many warnings have been logged

    def before(self, source: Source) -> None:
        """Reject a recording that is too long or lacks needed sound, before the model is loaded."""
        self._check_length(int(source.seconds * FPS) - _HEADER_TOLERANCE)
        if self.views == ["a"]:
            with closing(source.sound()) as blocks:
                if not any(block.any() for block in blocks):
                    raise self._missing_streams_error(["audio"])

    def during(self, window: Window) -> None:
        """Record which streams and faces a window has, and log the source's new warnings."""
        self._check_length(window.end)
        self._people |= window.people
        self._has_sound |= bool(window.sound.any())
        self._log_new_warnings()
        if window.is_whole:  # this is the only window, so fail now, before any text is output
            self._best_usable_view()

    def note(self, stretch: Stretch) -> None:
        """Record a finished stretch, for the warnings at the end."""
        self._has_words |= bool(stretch.segments)
        self._has_unread |= bool(stretch.unread)

    def after(self) -> None:
        """Refuse a recording that lacked what the model needs, or warn that it gave no words."""
        self._log_new_warnings()
        view = self._best_usable_view()
        if view != self.views[-1]:
            log.warning("%s: one stream is missing; read from '%s' alone", self.name, view)
        if not self._has_words:
            mouthed = "v" in self.views and view == "av"
            hint = "; if the words are only mouthed, try --streams v" if mouthed else ""
            verdict = "no words were read" if self._has_unread else "no speech was found"
            verdict = "not recognised" if self.spec.whole_clips else verdict
            log.warning("%s: %s%s", self.name, verdict, hint)

    def _best_usable_view(self) -> View:
        """Raises a `UserError` if the recording lacks the model's streams or the chosen face."""
        has = {"video": bool(self._people), "audio": self._has_sound}
        usable = [view for view in self.views if all(has[name] for name in VIEWS[view])]
        if not usable:
            raise self._missing_streams_error(
                [name for name in VIEWS[self.views[-1]] if not has[name]]
            )
        check_face(self.name, self.face, self._people)
        return usable[-1]

    def _check_length(self, frames: int) -> None:
        if (longest := self.spec.max_frames) and frames > longest:
            raise UserError(
                f"{self.name}: {self.spec.name} reads one word a clip; cut the video to "
                f"at most {longest // FPS} s"
            )

    def _log_new_warnings(self) -> None:
        """Log each new warning once; decoding pictures and sound may both report the same fault."""
        distinct = list(dict.fromkeys(self.warnings.copy()))
        for warning in distinct[self._logged :]:
            log.warning("%s", warning)
        self._logged = len(distinct)

    def _missing_streams_error(self, streams: list[str]) -> UserError:
        fix = "check that it plays"
        if len(self.views) < len(self.spec.views):
            fix = "try other --streams"
        elif self.spec.views == ["a"]:
            command = f"avsr transcribe {shlex.quote(self.name)} --model {LIP_READER}"
            fix = f"to read the lips, run: {command}"
        lacks = " and ".join(_LACKS[name] for name in streams)
        kind = NoSoundError if streams == ["audio"] else UserError
        return kind(f"{self.name}: has {lacks} for this model to read; {fix}")
