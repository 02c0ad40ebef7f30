"""Fetching and unpacking the zip files of a Zenodo record."""

import hashlib
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

import requests
from pydantic import AliasChoices, BaseModel, Field, ValidationError
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from avsr.console import log, progress
from avsr.errors import UserError
from avsr.io.locks import locked
from avsr.io.outputs import replacing_folder

# Zenodo has refused the default User-Agent of requests.
_USER_AGENT = "avsr (audio-visual speech recognition toolkit)"
_TIMEOUT = 60  # seconds without data from the server
_CHUNK = 1 << 16
# Retry for about half a minute in total, or wait as long as the server's Retry-After header asks.
_RETRY = Retry(
    4, backoff_factor=2, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
)


class _File(BaseModel):
    """A file in a record. Zenodo has used two sets of keys, and two forms of checksum."""

    name: str = Field(validation_alias=AliasChoices("key", "filename"))
    size: int = Field(validation_alias=AliasChoices("size", "filesize"))
    checksum: str


class _Record(BaseModel):
    files: list[_File]


def fetch_archives(site: str, record: int, names: Sequence[str], folder: Path) -> None:
    """Download each `<name>.zip`, and unpack it atomically as `folder/<name>`."""
    files = _list_files(f"{site}/api/records/{record}")
    if absent := [name for name in names if f"{name}.zip" not in files]:
        raise UserError(f"{site}: record {record} has no {absent[0]}.zip; leave it out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            sizes = [files[f"{name}.zip"].size for name in names]
            # Room is needed for the unpacked videos (about the zips' size) and one zip at a time.
            received = sum(part.stat().st_size for part in folder.glob(".*.zip.part"))
            _check_space(folder, sum(sizes) + max(sizes) - received)
            log.info("Downloading %.0f MB into %s", sum(sizes) / 1e6, folder)
            for name in names:
                file, part = files[f"{name}.zip"], folder / f".{name}.zip.part"
                _download(f"{site}/records/{record}/files/{file.name}", file, part)
                _unpack(part, name, folder / name)
                part.unlink()
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}; download into another folder") from None


def _session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = _USER_AGENT
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
    return session


def _check_status(response: requests.Response) -> None:
    """Raise for an error status. A 403 has a separate message, since retrying will not help."""
    if response.status_code == requests.codes.forbidden:
        raise UserError(
            f"{response.url}: the server refused the request (403), as Zenodo does when it blocks "
            "a program or a network; download the zip files in a browser, unpack them in one "
            "folder, and give that as --corpus"
        )
    response.raise_for_status()


def _list_files(url: str) -> dict[str, _File]:
    try:
        with _session() as session:
            response = session.get(url, timeout=_TIMEOUT)
        _check_status(response)
        return {file.name: file for file in _Record.model_validate_json(response.content).files}
    except requests.RequestException as error:
        raise UserError(f"{url}: {_cause(error)}; check the network and run again") from None
    except ValidationError:
        raise UserError(f"{url}: the answer is not a Zenodo record; check the address") from None


def _check_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"{folder}: needs {needed / 1e9:.1f} GB and has {free / 1e9:.1f} GB free; "
            "make room, or download into another folder"
        )


def _download(url: str, file: _File, part: Path) -> None:
    """Download to `part` and check the MD5. The download resumes while it makes progress."""
    part.touch()
    while (received := part.stat().st_size) < file.size:
        cause = "the connection closed early"
        try:
            _append(url, file, part, received)
        except requests.RequestException as error:
            cause = _cause(error)
        if part.stat().st_size <= received:
            raise UserError(f"{url}: {cause}; run again to resume the download")
    with part.open("rb") as stream:
        digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
    if digest.hexdigest() != file.checksum.removeprefix("md5:"):
        part.unlink()
        raise UserError(f"{url}: arrived with the wrong checksum; run again to fetch it afresh")


def _append(url: str, file: _File, part: Path, received: int) -> None:
    headers = {"Accept-Encoding": "identity"} | (
        {"Range": f"bytes={received}-"} if received else {}
    )
    with (
        _session() as session,
        session.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response,
    ):
        _check_status(response)
        resumed = response.status_code == requests.codes.partial_content
        with (
            part.open("ab" if resumed else "wb") as stream,
            progress(file.name, file.size, received if resumed else 0) as advance,
        ):
            for chunk in response.iter_content(_CHUNK):
                stream.write(chunk)
                advance(len(chunk))
                if stream.tell() > file.size:  # the checksum will refuse it
                    return


def _unpack(archive: Path, name: str, target: Path) -> None:
    """Unpack `archive` as `target`.

    `zipfile` writes nothing outside that folder and makes no links.
    """
    try:
        with zipfile.ZipFile(archive) as zipped, replacing_folder(target) as temporary_folder:
            members = [each for each in zipped.infolist() if "__MACOSX" not in each.filename]
            _check_space(target.parent, sum(each.file_size for each in members))
            for member in members:
                member.filename = member.filename.removeprefix(f"{name}/")
                if member.filename:
                    zipped.extract(member, temporary_folder)
    except zipfile.BadZipFile as error:
        archive.unlink()
        raise UserError(f"{name}.zip: cannot be unpacked ({error}); try another mirror") from None


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code}"
    return f"the connection failed ({type(error).__name__})"
