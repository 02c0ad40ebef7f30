"""A Whisper model's tokenizer, and the special tokens that set its language and task."""

from typing import cast

from transformers import GenerationConfig, WhisperTokenizer
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from avsr.errors import UserError, suggest
from avsr.models.hub import fetching


class Vocabulary:
    """Encodes and decodes text, and builds the decoder's prompt."""

    def __init__(self, name: str, settings: GenerationConfig) -> None:
        with fetching(name) as source:
            self._tokenizer = WhisperTokenizer.from_pretrained(source)
        config = settings.to_dict()  # which of Whisper's keys it has depends on the model
        if "no_timestamps_token_id" not in config:
            raise UserError(f"{name}: has no full generation_config.json; copy its base model's")
        self._name, self._no_timestamps = name, config["no_timestamps_token_id"]
        if len(self._tokenizer) <= self._no_timestamps:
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

    def language(self, asked: str | None) -> str | None:
        """Convert `asked`, a language's code or English name, to its code.

        Without `asked`, return the language that the model was fine-tuned for, or else None.
        """
        if not (name := asked or self._tuned_language):
            return None
        code = name.strip("<|>").lower()
        code = TO_LANGUAGE_CODE.get(code, code)
        if code not in (known := self.languages or ["en"]):
            raise UserError(f"{self._name}: knows no language '{name}'; {suggest(code, known)}")
        return code

    def task(self, language: str, timestamps: bool = False) -> list[int]:
        """The language and task tokens, which follow the start-of-transcript token."""
        task = [self.languages[language], self._tasks["transcribe"]] if self.languages else []
        return task if timestamps else [*task, self._no_timestamps]

    def previous_text_prompt(self, sentences: list[str], max_tokens: int) -> list[int]:
        """A prompt of previous text, with as many of the sentences as fit in `max_tokens`."""
        tokens: list[int] = []
        for more in (self.encode(f" {each}") for each in sentences):
            if len(tokens) + len(more) < max_tokens:
                tokens += more
        return [self._special("startofprev"), *tokens] if tokens else []

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _special(self, name: str) -> int:
        return cast(int, self._tokenizer.convert_tokens_to_ids(f"<|{name}|>"))
