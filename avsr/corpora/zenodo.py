"""Fetching and unpacking the zip files of a Zenodo record."""

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import requests
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from avsr.console import log
from avsr.errors import UserError
from avsr.io.download import TIMEOUT, DownloadError, check_space, download, session
from avsr.io.locks import locked
from avsr.io.outputs import replacing_folder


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
            check_space(folder, sum(sizes) + max(sizes) - received)
            log.info("Downloading %.0f MB into %s", sum(sizes) / 1e6, folder)
            for name in names:
                file, part = files[f"{name}.zip"], folder / f".{name}.zip.part"
                _download(f"{site}/records/{record}/files/{file.name}", file, part)
                _unpack(part, name, folder / name)
                part.unlink()
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}; download into another folder") from None


def _refusal(url: str, error: DownloadError, advice: str) -> UserError:
    """A 403 has a message of its own, since retrying will not help."""
    if error.status == requests.codes.forbidden:
        return UserError(
            f"{url}: the server refused the request (403), as Zenodo does when it blocks "
            "a program or a network; download the zip files in a browser, unpack them in one "
            "folder, and give that as --corpus"
        )
    return UserError(f"{url}: {error}; {advice}")


def _list_files(url: str) -> dict[str, _File]:
    try:
        with session() as http:
            response = http.get(url, timeout=TIMEOUT)
        response.raise_for_status()
        return {file.name: file for file in _Record.model_validate_json(response.content).files}
    except requests.RequestException as error:
        raise _refusal(url, DownloadError.of(error), "check the network and run again") from None
    except ValidationError:
        raise UserError(f"{url}: the answer is not a Zenodo record; check the address") from None


def _download(url: str, file: _File, part: Path) -> None:
    """Download to `part` and check the MD5."""
    try:
        download(url, part, file.size, file.name)
    except DownloadError as error:
        raise _refusal(url, error, "run again to resume the download") from None
    with part.open("rb") as stream:
        digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
    if digest.hexdigest() != file.checksum.removeprefix("md5:"):
        part.unlink()
        raise UserError(f"{url}: arrived with the wrong checksum; run again to fetch it afresh")


def _unpack(archive: Path, name: str, target: Path) -> None:
    """Unpack `archive` as `target`.

    `zipfile` writes nothing outside that folder and makes no links.
    """
    try:
        with zipfile.ZipFile(archive) as zipped, replacing_folder(target) as temporary_folder:
            members = [each for each in zipped.infolist() if "__MACOSX" not in each.filename]
            check_space(target.parent, sum(each.file_size for each in members))
            for member in members:
                member.filename = member.filename.removeprefix(f"{name}/")
                if member.filename:
                    zipped.extract(member, temporary_folder)
    except zipfile.BadZipFile as error:
        archive.unlink()
        raise UserError(f"{name}.zip: cannot be unpacked ({error}); try another mirror") from None
