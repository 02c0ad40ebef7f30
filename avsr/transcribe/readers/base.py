from avsr.search.word_times import between_pauses, confidence, middle_frame, shifted

__all__ = ["between_pauses", "confidence", "middle_frame", "shifted"]
