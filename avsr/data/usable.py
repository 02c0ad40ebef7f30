from avsr.data.filtering import check_word_timings
from avsr.data.filtering import filter_utterances as usable

__all__ = ["check_word_timings", "usable"]
