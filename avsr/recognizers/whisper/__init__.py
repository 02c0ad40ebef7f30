"""A published Whisper model as a recognizer: what it writes, and when that was said."""

from avsr.recognizers.whisper.recognizer import Reading, WhisperRecognizer

__all__ = ["Reading", "WhisperRecognizer"]
