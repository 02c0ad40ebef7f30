"""A Whisper model's tokenizer, and the special tokens that set its language and task."""

from tokenizers import Tokenizer

from avsr.errors import UserError, suggest
from avsr.models.hub import fetching, pretrained_file, read_pretrained_json


class Vocabulary:
    """Encodes and decodes text, and builds the decoder's prompt."""

    def __init__(self, name: str) -> None:
        self._tokenizer = _load_tokenizer(name)
        self._tokenizer.encode_special_tokens = True  # so that a user's prompt stays text
        # Which of Whisper's keys the file has depends on the model.
        config = read_pretrained_json(name, "generation_config.json") or {}
        if "no_timestamps_token_id" not in config:
            raise UserError(f"{name}: has no full generation_config.json; copy its base model's")
        self._name, self._no_timestamps = name, config["no_timestamps_token_id"]
        if self._tokenizer.get_vocab_size() <= self._no_timestamps:
            raise UserError(f"{name}: has no tokenizer.json; copy its base model's")
        self._tasks = config.get("task_to_id", {})
        self.start: int = config["decoder_start_token_id"]
        self.end = self._special("endoftext")  # the other special tokens follow it
        self.no_speech: int = self._no_timestamps - 1
        self.first_timestamp: int = self._no_timestamps + 1
        self.suppressed: list[int] = config.get("suppress_tokens") or []
        self.suppressed_at_start: list[int] = config.get("begin_suppress_tokens") or []
        language_tokens = (
            config.get("lang_to_id", {}) if config.get("is_multilingual", True) else {}
        )
        self.languages: dict[str, int] = {
            token.strip("<|>"): language_tokens[token] for token in language_tokens
        }
        self._tuned_language: str | None = config.get("language")
        self.latest_start: int | None = config.get("max_initial_timestamp_index")
        self.alignment_heads: list[list[int]] | None = config.get("alignment_heads")

    @property
    def can_translate(self) -> bool:
        return bool(self.languages) and "translate" in self._tasks

    def language(self, asked: str | None) -> str | None:
        """Convert `asked`, a language's code or English name, to its code.

        Without `asked`, return the language that the model was fine-tuned for, or else None.
        """
        if not (name := asked or self._tuned_language):
            return None
        code = name.strip("<|>").lower()
        if code not in (known := self.languages or ["en"]):
            from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

            code = TO_LANGUAGE_CODE.get(code, code)
        if code not in known:
            raise UserError(f"{self._name}: knows no language '{name}'; {suggest(code, known)}")
        return code

    def task(self, language: str, timestamps: bool = False, translate: bool = False) -> list[int]:
        """The language and task tokens, which follow the start-of-transcript token."""
        name = "translate" if translate else "transcribe"
        task = [self.languages[language], self._tasks[name]] if self.languages else []
        return task if timestamps else [*task, self._no_timestamps]

    def previous_text_prompt(self, sentences: list[str], max_tokens: int) -> list[int]:
        """A prompt of previous text, with as many of the sentences as fit in `max_tokens`."""
        tokens: list[int] = []
        for more in (self.encode(f" {each}") for each in sentences):
            if len(tokens) + len(more) < max_tokens:
                tokens += more
        return [self._special("startofprev"), *tokens] if tokens else []

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=False)

    def _special(self, name: str) -> int:
        return self._tokenizer.token_to_id(f"<|{name}|>") or 0


def _load_tokenizer(name: str) -> Tokenizer:
    path = pretrained_file(name, "tokenizer.json")
    with fetching(name) as source:
        if path is None:  # many fine-tuned models have only vocab.json and merges.txt
            from transformers import WhisperTokenizer

            return WhisperTokenizer.from_pretrained(source).backend_tokenizer
        try:
            return Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises nothing more specific
            raise ValueError(f"tokenizer.json: {error}") from error
