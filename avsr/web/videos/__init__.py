"""The Subtitles part of the page: stored videos, their queue, and edits to their subtitles."""
