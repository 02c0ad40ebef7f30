"""Live captions: the pipeline of files, run on windows that end as soon as the speaker pauses.

While somebody is speaking, the window so far is recognised again and again, which gives captions
that may still change. Those are skipped whenever the machine falls behind.
"""

from collections.abc import Callable, Generator, Iterable
from copy import deepcopy
from typing import NamedTuple

from avsr.clock import FPS
from avsr.recognizers.base import Recognizer, Segment
from avsr.transcribe.frames import Frame
from avsr.transcribe.pipeline import TranscriptionPipeline
from avsr.transcribe.windows import Window, best_cut

# In frames.
_STEP = 4  # between two looks at the window
_PAUSE = 14  # of silence, which ends a caption
_UPDATE = 16  # between two provisional captions
_SHORTEST, _LONGEST = 3 * FPS, 6 * FPS  # the range in which speech with no pause is cut
_CONTEXT = FPS  # on either side of such a cut, and before the first word
_BEHIND = 36  # a longer backlog is more than face tracking needs to look ahead


class Caption(NamedTuple):
    """The words since the last final caption."""

    segments: list[Segment]  # with provisional speakers, and times from the start of the feed
    is_final: bool  # if not, the next caption replaces this one


def captions(
    pipeline: TranscriptionPipeline,
    recognizer: Recognizer,
    frames: Iterable[Frame],
    frames_read: Callable[[], int],
) -> Generator[Caption, None, None]:
    """Yield captions for `frames`. `frames_read` says how many the camera has delivered."""
    buffer: list[Frame] = []
    start = updated = 0  # the first frame that no final caption covers, and that of the last update
    is_open = False  # whether a provisional caption is being shown

    def caption(end: int, is_final: bool) -> Caption:
        own = pipeline if is_final else deepcopy(pipeline, {id(pipeline.spec): pipeline.spec})
        stretches = own.recognize(recognizer, Window.of(buffer, start, end))
        return Caption([segment for each in stretches for segment in each.segments], is_final)

    for frame in frames:
        buffer.append(frame)
        if (now := frame.scene.frame + 1) % _STEP or now - start < _PAUSE:
            continue
        window = Window.of(buffer, start, now)
        speech = window.speech[window.rows(start, now)]
        if not speech.any() and not is_open:
            end = max(start, now - _CONTEXT)
        elif not speech[-_PAUSE:].any():
            end = now
        elif now - start >= _LONGEST + _CONTEXT:
            end = best_cut(window, start + _SHORTEST, start + _LONGEST)
        else:
            if now - updated >= _UPDATE and frames_read() - now <= _BEHIND:
                updated, update = now, caption(now, is_final=False)
                is_open = is_open or bool(update.segments)
                yield from [update] * is_open
            continue
        if speech.any() or is_open:
            final = caption(end, is_final=True)
            yield from [final] * (is_open or bool(final.segments))
        start, is_open = end, False
        del buffer[: max(0, start - _CONTEXT - window.first)]
    if buffer and (now := buffer[-1].scene.frame + 1) > start:
        final = caption(now, is_final=True)
        yield from [final] * (is_open or bool(final.segments))
