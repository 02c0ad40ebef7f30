"""A Whisper's tokens: those of text, and those that tell it what to do."""

from typing import cast

from transformers import GenerationConfig, WhisperTokenizer
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from avsr.errors import UserError, suggest
from avsr.models.hub import fetching


class Vocabulary:
    def __init__(self, name: str, settings: GenerationConfig) -> None:
        with fetching(name) as source:
            self._tokenizer = WhisperTokenizer.from_pretrained(source)
        own = settings.to_dict()  # which of Whisper's keys it has depends on the model
        if "no_timestamps_token_id" not in own:
            raise UserError(f"{name}: has no full generation_config.json; copy its base model's")
        self._name, self._untimed = name, own["no_timestamps_token_id"]
        if len(self._tokenizer) <= self._untimed:
            raise UserError(f"{name}: has no tokenizer.json; copy its base model's")
        self._tasks = own.get("task_to_id", {})
        self.start: int = own["decoder_start_token_id"]
        self.end = self._special("endoftext")  # the other special tokens follow it
        self.no_speech: int = self._untimed - 1
        self.first_timestamp: int = self._untimed + 1
        self.never: list[int] = own.get("suppress_tokens") or []
        self.never_first: list[int] = own.get("begin_suppress_tokens") or []
        marks = own.get("lang_to_id", {}) if own.get("is_multilingual", True) else {}
        self.languages: dict[str, int] = {mark.strip("<|>"): marks[mark] for mark in marks}
        self._tuned_language: str | None = own.get("language")

    def language(self, asked: str | None) -> str | None:
        """The code of a language, given by code or English name, or else of a tuned model's own."""
        if not (name := asked or self._tuned_language):
            return None
        code = name.strip("<|>").lower()
        code = TO_LANGUAGE_CODE.get(code, code)
        if code not in (known := self.languages or ["en"]):
            raise UserError(f"{self._name}: knows no language '{name}'; {suggest(code, known)}")
        return code

    def task(self, language: str, timestamps: bool = False) -> list[int]:
        """The tokens that follow `start`."""
        task = [self.languages[language], self._tasks["transcribe"]] if self.languages else []
        return task if timestamps else [*task, self._untimed]

    def earlier(self, sentences: list[str], most: int) -> list[int]:
        """What precedes `start`: as many of the sentences as fit in `most` tokens."""
        tokens: list[int] = []
        for more in (self.encode(f" {each}") for each in sentences):
            if len(tokens) + len(more) < most:
                tokens += more
        return [self._special("startofprev"), *tokens] if tokens else []

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _special(self, name: str) -> int:
        return cast(int, self._tokenizer.convert_tokens_to_ids(f"<|{name}|>"))
