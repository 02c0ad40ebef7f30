from avsr.recognizers.base import Segment
from avsr.search.word_times import spaced
from avsr.transcribe.transcript import Stretch

__all__ = ["Segment", "Stretch", "spaced"]
