from avsr.corpora.build.second_pass import time_subtitles

__all__ = ["time_subtitles"]
