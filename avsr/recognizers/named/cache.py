"""Downloads a named model's files, checks them, and keeps the converted model in the cache.

The files wait in `<name>.download` beside the model's folder, where a user with no network can also
put them by hand. They are deleted once the model is converted.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.io.cache import Cached, cached
from avsr.recognizers.named.catalogue import NamedModel, PinnedFile, Role

_HUB = "https://huggingface.co"


def is_cached(model: NamedModel) -> bool:
    """Whether the model can be loaded with no download."""
    return model.availability == "included" or _converted(model).is_current


def fetch(model: NamedModel) -> None:
    """Bring the model into the cache. A second process waits for the first one's download."""
    if is_cached(model):
        return
    from filelock import FileLock

    try:
        _downloads(model).mkdir(parents=True, exist_ok=True)
        with FileLock(model.folder.with_name(f".{model.name}.lock")):
            if not is_cached(model):
                _download_and_convert(model)
    except OSError as error:
        raise UserError(
            f"{model.folder}: {error.strerror}; set AVSR_CACHE to a folder with room that you "
            "can write to"
        ) from None


def _converted(model: NamedModel) -> Cached:
    checksums = {role: file.sha256 for role, file in model.files.items()}
    search = model.search.model_dump(exclude_unset=True)
    return cached(model.folder, version=1, inputs=(checksums, search))


def _downloads(model: NamedModel) -> Path:
    return model.folder.with_name(f"{model.name}.download")


def _download_and_convert(model: NamedModel) -> None:
    from avsr.io.download import check_space

    paths = {role: _local_path(model, role) for role in model.files}
    missing = {paths[role]: file for role, file in model.files.items() if not paths[role].exists()}
    for role, file in model.files.items():
        if paths[role] not in missing and not _matches(paths[role], file):
            raise UserError(
                f"{paths[role]}: has the wrong checksum; delete it, or replace it with {file.url}"
            )
    log.warning("%s: licence: %s. The weights are %s.", model.name, model.licence, model.source)
    to_download = sum(file.megabytes for file in missing.values())
    received = sum(part.stat().st_size for part in _downloads(model).rglob("*.part"))
    check_space(model.folder.parent, int((to_download + (model.size or 0)) * 1e6) - received)
    if missing:
        log.info("Downloading %.0f MB into %s", to_download, model.folder.parent)
        _download(model, missing)

    from avsr.recognizers.importing.importer import convert

    log.info("%s: converting it, which is done only once", model.name)
    with _converted(model).writing() as draft:
        convert(draft, **{str(role): path for role, path in paths.items()}, search=model.search)
    for path in paths.values():
        path.unlink()
    for folder in (_downloads(model) / "lm", _downloads(model)):
        with suppress(OSError):  # it does not exist, or holds other files of the user's
            folder.rmdir()


def _local_path(model: NamedModel, role: Role) -> Path:
    """A file keeps its published name, so the language model's files need their own folder."""
    folder = _downloads(model) / ("lm" if role.startswith("lm") else "")
    return folder / model.files[role].url.rpartition("/")[2]


def _download(model: NamedModel, missing: dict[Path, PinnedFile]) -> None:
    from huggingface_hub import constants

    from avsr.io.download import DownloadError, download

    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        if constants.HF_HUB_OFFLINE:
            raise DownloadError("HF_HUB_OFFLINE is set")
        for path, file in sorted(missing.items(), key=lambda each: each[1].megabytes):
            part = path.with_name(f"{path.name}.part")
            download(_mirrored(file.url), part, int(file.megabytes * 1e6), path.name)
            if not _matches(part, file):
                part.unlink()
                raise DownloadError(f"{path.name} arrived with the wrong checksum")
            part.rename(path)
    except DownloadError as error:
        wanted = (f"{file.url} as {path}" for path, file in missing.items() if not path.exists())
        raise UserError(
            f"{model.name}: cannot be downloaded ({error}); run again to resume, or save "
            + " and ".join(wanted)
        ) from None


def _mirrored(url: str) -> str:
    """The file's address on the Hugging Face mirror that `HF_ENDPOINT` names, if there is one."""
    mirror = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
    return mirror + url.removeprefix(_HUB) if url.startswith(f"{_HUB}/") else url


def _matches(path: Path, file: PinnedFile) -> bool:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256
