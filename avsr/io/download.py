"""Downloads that show their progress and resume where they stopped."""

import shutil
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from avsr.console import progress
from avsr.errors import UserError

TIMEOUT = 10, 60  # seconds to connect, and seconds without data from the server

# Zenodo has refused the default User-Agent of requests.
_USER_AGENT = "avsr (audio-visual speech recognition toolkit)"
_CHUNK = 1 << 16
_SIZE_TOLERANCE = 1 << 20  # bytes
# Retry for about half a minute in total, or wait as long as the server's Retry-After header asks.
# A machine with no network is not kept waiting.
_RETRY = Retry(
    4,
    connect=1,
    backoff_factor=2,
    status_forcelist=(429, 500, 502, 503, 504),
    raise_on_status=False,
)


class DownloadError(UserError):
    """The server could not be reached, or stopped sending. The message is only the cause."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status  # the HTTP status, if the server refused

    @classmethod
    def of(cls, error: requests.RequestException) -> "DownloadError":
        if error.response is None:
            return cls(f"the connection failed ({type(error).__name__})")
        return cls(f"the server answered {error.response.status_code}", error.response.status_code)


def session() -> requests.Session:
    """A session that retries when the server is busy."""
    result = requests.Session()
    result.headers["User-Agent"] = _USER_AGENT
    for scheme in ("http://", "https://"):
        result.mount(scheme, HTTPAdapter(max_retries=_RETRY))
    return result


def check_space(folder: Path, needed: int) -> None:
    """Refuse a download of `needed` bytes that would fill the disk."""
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"{folder}: needs {needed / 1e9:.1f} GB and has {free / 1e9:.1f} GB free; "
            "make room, or download into another folder"
        )


def download(url: str, part: Path, size: int, name: str) -> None:
    """Complete the file `part` from `url`, resuming for as long as that makes progress.

    `size` is about the file's length in bytes, and `name` labels the progress bar. A file that is
    much longer is cut off, so the caller must compare its checksum.
    """
    part.touch()
    while True:
        received = part.stat().st_size
        try:
            return _append(url, part, received, size, name)
        except requests.RequestException as error:
            if part.stat().st_size <= received:
                raise DownloadError.of(error) from None


def _append(url: str, part: Path, received: int, size: int, name: str) -> None:
    headers = {"Accept-Encoding": "identity"}
    if received:
        headers["Range"] = f"bytes={received}-"
    with session() as http, http.get(url, headers=headers, stream=True, timeout=TIMEOUT) as reply:
        if reply.status_code == requests.codes.range_not_satisfiable:  # `part` is complete
            return
        reply.raise_for_status()
        resumed = reply.status_code == requests.codes.partial_content
        with (
            part.open("ab" if resumed else "wb") as stream,
            progress(name, size, received if resumed else 0) as advance,
        ):
            for chunk in reply.iter_content(_CHUNK):
                stream.write(chunk)
                advance(len(chunk))
                if stream.tell() > size + _SIZE_TOLERANCE:
                    return
