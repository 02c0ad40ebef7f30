"""The limits and marks of subtitles, which a captioner may choose."""

from dataclasses import dataclass

from avsr.errors import UserError

_SHORTEST_LINE = 10  # columns
_DURATIONS = 0.5, 3600  # the range of `max_duration`


@dataclass(frozen=True)
class Style:
    """How a result is laid out as subtitles. `labels` and `marks` also apply to plain text."""

    line_length: int = 42  # display columns; a Chinese, Japanese or Korean character takes two
    max_lines: int = 2  # in a cue
    min_duration: float = 1.0  # seconds, unless the next cue starts or the recording ends
    max_duration: float = 7.0
    labels: bool | None = None  # whether speakers are named; by default, if there are several
    marks: bool = True  # whether doubtful words and speakers are marked

    def __post_init__(self) -> None:
        if self.line_length < _SHORTEST_LINE:
            raise UserError(f"--line-length {self.line_length}: give at least {_SHORTEST_LINE}")
        if self.max_lines not in (1, 2):
            raise UserError(f"--max-lines {self.max_lines}: give 1 or 2")
        least, most = _DURATIONS
        if not least <= self.max_duration <= most:
            raise UserError(
                f"--max-duration {self.max_duration:g}: give seconds, from {least} to {most}"
            )
        if not 0 <= self.min_duration <= self.max_duration:
            raise UserError(
                f"--min-duration {self.min_duration:g}: give seconds, from 0 to "
                f"--max-duration, which is {self.max_duration:g}"
            )
