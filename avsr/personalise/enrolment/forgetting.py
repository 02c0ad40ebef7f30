"""Finding the takes (recordings of a phrase) that a value of `avsr enrol --forget` refers to."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from avsr.errors import UserError
from avsr.io.folders import content_digest
from avsr.personalise.enrolment.takes import Recordings, Take, take_name

_SHORT_DIGEST = 8  # characters


def takes_named(name: str, takes: Sequence[Take], recordings: Recordings) -> set[str]:
    """The SHA-256 digests of the takes to remove: all takes of a phrase, or a single take.

    `name` is a phrase, a take as the report names it (`phrase/1.mov`), the path of a recording or
    of a phrase's folder, or a digest's prefix. Both the stored `takes` and the `recordings` in
    the user's input folder are searched.
    """
    labels = [(each.digest, each.phrase, each.name) for each in takes]
    labels += [(x, phrase, take_name(phrase, path)) for x, (phrase, path) in recordings.items()]
    # Unlike Path's methods, these accept a phrase that is too long to be a file's name.
    is_file, is_folder = os.path.isfile(name), os.path.isdir(name)  # noqa: PTH112, PTH113
    wanted = _comparable(Path(name).name if is_folder else name).rstrip("/")
    if of_phrase := {digest for digest, phrase, _ in labels if phrase == wanted}:
        return of_phrase
    by_content = content_digest(Path(name)) if is_file else None
    found = {digest for digest, _, _ in labels if digest == by_content} or {
        digest
        for digest, _, take in labels
        if f"/{wanted}".endswith(f"/{_comparable(take)}")
        or (len(wanted) >= _SHORT_DIGEST and digest.startswith(wanted))
    }
    if len(found) > 1:
        digests = ", ".join(sorted(digest[:_SHORT_DIGEST] for digest in found))
        raise UserError(
            f"--forget {name}: {len(found)} takes have had this name; give the recording's own "
            f"path, or the start of its SHA-256 digest ({digests})"
        )
    if not found:
        phrases = ", ".join(f"'{phrase}'" for phrase in sorted({x for _, x, _ in labels}))
        raise UserError(
            f"--forget {name}: no such phrase or take; give one of {phrases}, or a take as "
            "PHRASE/FILE"
        )
    return found


def _comparable(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())
