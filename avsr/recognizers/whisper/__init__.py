"""Speech recognition with a pretrained Whisper model, giving word times and confidences."""

from avsr.recognizers.whisper.recognizer import Reading, WhisperRecognizer

__all__ = ["Reading", "WhisperRecognizer"]
