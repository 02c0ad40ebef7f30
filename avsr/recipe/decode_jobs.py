"""The options and jobs of `avsr decode`, and the names of its search configurations.

A decoding is the output for one test set, input (video, audio or both), noise condition and search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.config import apply_overrides, validate
from avsr.files import read_text
from avsr.io.cache import Cached, file_state, fingerprint, stored_fingerprint
from avsr.io.outputs import discard
from avsr.recipe.conditions import Conditions
from avsr.recipe.experiment import is_search_override
from avsr.recipe.layout import Decoding
from avsr.recognizers.config import LM_FOLDER, SavedConfig, read_grammar
from avsr.score.condition import Condition
from avsr.search.config import BATCH_KEYS, Method, SearchConfig

SETTINGS_FILE = ".basis"  # in the folder of a decoding, it holds `DecodeJob.settings_digest`


@dataclass(frozen=True)
class DecodeOptions:
    """The command-line options of `avsr decode`."""

    streams: str | None
    conditions: Conditions
    seed: int
    overrides: Sequence[str] = ()
    gpus: int | None = None  # over all nodes; each decodes a share of the clips
    allow_plugins: bool = False
    on_dev: bool = False  # decode the dev set in place of the test sets
    tasks: int | None = None  # on CPUs: the most processes or, on Slurm, the number of tasks


@dataclass(frozen=True)
class DecodeJob:
    """One test set to decode with one input, condition and search, and where its results go."""

    decoding: Decoding
    condition: Condition
    search: SearchConfig
    result: Cached
    settings_digest: str  # of the model's default search, grammar and language model

    @property
    def key(self) -> str:
        """Identifies the job's hypotheses in the log from which an interrupted run resumes."""
        return self.result.fingerprint


class Searches:
    """Names each search by its method and by how it differs from the model's default search."""

    def __init__(self, model: Path) -> None:
        config = SavedConfig.read(model)
        self.default, self.readers = config.search, config.readers
        self.grammar, lm = read_grammar(model), model / LM_FOLDER
        # A model that was shared without its hidden files has no fingerprint.
        self.lm = stored_fingerprint(lm) or file_state(lm / "model.safetensors")

    def requested(self, overrides: Sequence[str]) -> dict[str, SearchConfig]:
        """The search that `--set` describes and, if it uses a grammar, the same one without it."""
        values = {"search": self.default.model_dump(mode="json")}
        values = apply_overrides(values, [each for each in overrides if is_search_override(each)])
        requested = validate(SearchConfig, values["search"], "--set", "search.")
        without_grammar = requested.model_copy(update={"grammar": False})
        return {self.name(search): search for search in (requested, without_grammar)}

    def name(self, search: SearchConfig) -> str:
        """A name such as `grammar` or `prefix+lm beam=8`."""
        method = Method.of(search, self.readers, self.grammar is not None, self.lm is not None)
        settings = [(key, new) for key, new in search if key not in ("grammar", *BATCH_KEYS)]
        changes = [f"{key}={new}" for key, new in settings if new != getattr(self.default, key)]
        return " ".join([method.name, *changes])

    def settings_digest(self, name: str) -> str:
        """A hash of the default settings, and of the grammar and LM if search `name` uses them."""
        default = self.default.model_dump(exclude=BATCH_KEYS)
        grammar = self.grammar if "grammar" in name else None
        return fingerprint(default, grammar, self.lm if "+lm" in name else None)


def drop_stale_decodings(model: Path) -> None:
    """Delete the decodings that used another grammar, language model or default search."""
    searches = Searches(model)
    for path in model.with_name("decode").glob("[!.]*/decoding.json"):
        decoding = Decoding.model_validate_json(read_text(path))
        record = path.with_name(SETTINGS_FILE)
        if not (
            record.is_file()
            and read_text(record) == searches.settings_digest(decoding.search)
            and decoding.default_search == (decoding.search == searches.name(searches.default))
        ):
            discard(path.parent)
