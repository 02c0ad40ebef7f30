"""The list of named models, for `avsr models` and the page."""

from typing import Any

from avsr.io.cache import user_cache
from avsr.recognizers.named.cache import is_cached
from avsr.recognizers.named.catalogue import named_models


def list_models() -> list[dict[str, Any]]:
    """One row for each named model. `cached` says whether it loads with no network."""
    return [
        {
            "name": model.name,
            "description": model.description,
            "streams": model.streams,
            "language": model.language,
            "megabytes": model.size and round(model.size),
            "licence": model.licence,
            "copy_by": model.source,
            "score": model.score,
            "availability": model.availability,
            "cached": is_cached(model),
        }
        for model in named_models().values()
    ]


def table(rows: list[dict[str, Any]]) -> str:
    """The rows of `list_models` as text."""
    cells = [("name", "streams", "language", "MB", "state", "licence", "published score")]
    for row in rows:
        state = {"included": "included", "import": "import only"}.get(row["availability"])
        cells.append(
            (
                row["name"],
                ",".join(row["streams"]),
                row["language"],
                str(row["megabytes"] or "-"),
                state or ("cached" if row["cached"] else "not cached"),
                row["licence"],
                row["score"] or "-",
            )
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
    return "\n".join(
        [
            *lines,
            "",
            "Streams: v is the lips, a the sound, and av both together.",
            "grid knows only the 51 words of the GRID corpus.",
            "--model also takes a Whisper, such as openai/whisper-small, or a model's folder.",
            f"Downloads are kept in {user_cache('models')}.",
        ]
    )
