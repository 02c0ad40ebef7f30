"""What the parts of the page share: the storage folder, its limits and the models."""

from dataclasses import dataclass
from pathlib import Path

from avsr.web.models import Models


@dataclass(frozen=True)
class Context:
    """Given to each part's `blueprint` function."""

    storage: Path  # outlives the server
    models: Models
    max_upload: int = 4 * 2**30  # bytes in one request
    max_storage: int = 20 * 2**30  # bytes of stored videos

    def folder(self, name: str) -> Path:
        """A sub-folder of the storage folder that only its owner can read, made if need be."""
        folder = self.storage / name
        self.storage.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o700)
        return folder
