"""The stored videos. Each has a folder, which outlives the server."""

import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, ValidationError

from avsr.errors import UserError
from avsr.files import read_text, remove, write_text, writing
from avsr.web.models import Choice

# The files of a video's folder.
RECORD, ORIGINAL, PLAYABLE = "video.json", "original", "playable.mp4"
RESULT, EDITS, FACES = "result.json", "edits.jsonl", "faces.npy"

_KEY = re.compile("[0-9a-f]{16}")


class Video(BaseModel):
    """What the list of videos shows of one."""

    key: str
    name: str  # of the user's file
    added: float  # seconds since 1970
    choice: Choice
    state: Literal["waiting", "done", "cancelled", "failed", "silent"] = "waiting"
    error: str = ""
    seconds: float = 0


class Library:
    """Keeps videos in `folder` until the user deletes them, and refuses more than `most_bytes`."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.folder, self.most_bytes = folder, most_bytes
        self._lock = threading.RLock()
        self._videos: dict[str, Video] = {}
        for own in (each for each in folder.iterdir() if _KEY.fullmatch(each.name)):
            if not (own / RECORD).exists():  # an upload that was cut short
                remove(own)
                continue
            with suppress(UserError, ValidationError):
                self._videos[own.name] = Video.model_validate_json(read_text(own / RECORD))

    def videos(self) -> list[Video]:
        """The oldest comes first."""
        with self._lock:
            return sorted(self._videos.values(), key=lambda each: each.added)

    def get(self, key: str) -> Video | None:
        return self._videos.get(key)

    def used_bytes(self) -> int:
        total = 0
        for path in self.folder.glob("*/*"):
            with suppress(FileNotFoundError):  # it was renamed or deleted meanwhile
                total += path.stat().st_size
        return total

    def add(self, name: str, content: IO[bytes], size: int, choice: Choice) -> Video:
        """Store an upload of `size` bytes. Older videos are never deleted to make room."""
        own = self.folder / secrets.token_hex(8)
        try:
            with self._lock:
                if self.used_bytes() + size > self.most_bytes:
                    raise UserError(
                        f"{name}: does not fit in the {self.most_bytes // 2**20} MB for stored "
                        "videos; delete some, or raise --max-storage"
                    )
                own.mkdir(0o700)
                with (own / ORIGINAL).open("wb") as file:
                    file.truncate(size)  # so that another upload counts this one
            with writing(own), (own / ORIGINAL).open("r+b") as file:
                shutil.copyfileobj(content, file)
            return self._save(Video(key=own.name, name=name, added=time.time(), choice=choice))
        except BaseException:
            remove(own)
            raise

    def update(self, key: str, **changes: Any) -> None:
        """Change a video's record, unless the video has been deleted."""
        with self._lock:
            if video := self.get(key):
                self._save(video.model_copy(update=changes))

    def delete(self, key: str) -> None:
        with self._lock:
            self._videos.pop(key, None)
            remove(self.folder / key)

    def _save(self, video: Video) -> Video:
        with self._lock:
            write_text(self.folder / video.key / RECORD, video.model_dump_json())
            self._videos[video.key] = video
        return video
