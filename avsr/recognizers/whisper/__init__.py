"""Speech recognition with a pretrained Whisper model, giving word times and confidences."""

from avsr.recognizers.whisper.recognizer import WhisperRecognizer

__all__ = ["WhisperRecognizer"]
