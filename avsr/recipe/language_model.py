"""Training the optional language model, which is stored in a trained recognizer's `lm/` folder."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from avsr.config import dump_yaml
from avsr.console import log
from avsr.errors import UserError
from avsr.files import read_text, write_text
from avsr.io.cache import Cached, cached
from avsr.io.outputs import discard_file, set_aside
from avsr.parallel import run_on_gpus
from avsr.recipe.decode_jobs import drop_stale_decodings
from avsr.recognizers.config import LM_FOLDER, SavedConfig
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import LMConfig, TrainConfig
from avsr.train.distributed import Ranks
from avsr.train.launch import on_ranks

_LONGEST_SENTENCE = 1000  # tokens
_DISTINCTIVE_WORDS = 4  # a shorter sentence is found inside other sentences by chance


def train_language_model(
    config: LMConfig | None,
    model_folder: Path,
    train_texts: Sequence[str],
    dev_texts: Sequence[str],
    seed: int,
    gpus: int | None,
    test_texts: Sequence[str] = (),
) -> None:
    """Train the language model unless it is up to date. With no `config`, move any old one aside.

    `test_texts` are used only to remove test sentences from an external training text.
    """
    folder = model_folder / LM_FOLDER
    if config is None:
        _move_out(folder)
    else:
        tokenizer = Tokenizer.load(SavedConfig.read(model_folder).tokens, model_folder)
        texts = train_texts
        if config.text:
            held_out = {*dev_texts, *test_texts}.difference(train_texts)
            texts = without_sentences(
                read_text(Path(config.text)).split("\n"), held_out, config.text
            )
        texts = [" ".join(text.split()) for text in texts]
        settings = config.model_dump(mode="json", exclude={"text"})
        inputs = settings, [*filter(None, texts)], list(dev_texts), tokenizer.tokens, seed
        result = cached(folder, version=1, inputs=inputs)
        checkpoint = model_folder.with_name("lm_checkpoints") / f"{result.fingerprint}.ckpt"
        if result.is_current:
            log.info("language model: %s, up to date", folder)
        else:
            train = encode_sentences(texts, tokenizer, config.text or "the training text")
            dev = [tokenizer.encode(text) for text in dev_texts]
            work = partial(_train, config, len(tokenizer), train, dev, seed, result, checkpoint)
            run_on_gpus(partial(on_ranks, work, gpus), gpus)
        discard_file(checkpoint)
    drop_stale_decodings(model_folder)


def _move_out(folder: Path) -> None:
    """Keep an earlier language model beside the model's folder, where no search will use it."""
    if folder.exists():
        kept = set_aside(folder, folder.parent.with_name(LM_FOLDER))
        log.warning("%s: the earlier language model is kept in %s", folder, kept)


def without_sentences(lines: Sequence[str], sentences: Iterable[str], source: str) -> list[str]:
    """Blank each line that is or contains one of `sentences`, whatever its case and punctuation."""
    by_start = defaultdict(list)
    for words in filter(None, map(_plain_words, sentences)):
        by_start[words[:_DISTINCTIVE_WORDS]].append(words)

    def is_held_out(words: tuple[str, ...]) -> bool:
        starts = range(max(1, len(words) - _DISTINCTIVE_WORDS + 1))
        return any(
            words[at : at + len(sentence)] == sentence
            for at in starts
            for sentence in by_start.get(words[at : at + _DISTINCTIVE_WORDS], ())
        )

    kept = ["" if is_held_out(_plain_words(line)) else line for line in lines]
    if count := sum(before != after for before, after in zip(lines, kept, strict=True)):
        log.warning("%s: %d lines hold a dev or test sentence, and are left out", source, count)
    return kept


def _plain_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def encode_sentences(lines: Sequence[str], tokenizer: Tokenizer, source: str) -> list[list[int]]:
    """Tokenise the lines, trying each word in lower and upper case as well.

    A line that would need an unknown token is left out. `source` names the text in messages.
    """
    sentences, unspellable = [], []
    for number, line in enumerate(lines, 1):
        words = line.split()
        spelt = [
            tokenizer.spell(word) or tokenizer.spell(word.lower()) or tokenizer.spell(word.upper())
            for word in words
        ]
        if not all(spelt):
            unspellable.append(f"{words[spelt.index([])][:40]!r} in line {number}")
        elif tokens := [token for word in spelt for token in word]:
            if len(tokens) > _LONGEST_SENTENCE:
                raise UserError(
                    f"{source}:{number}: has over {_LONGEST_SENTENCE} tokens; "
                    "write one sentence a line"
                )
            sentences.append(tokens)
    if unspellable:
        problem = (
            f"{source}: {len(unspellable)} of {len(unspellable) + len(sentences)} sentences have a "
            f"word that the model's tokens cannot write, such as {unspellable[0]}"
        )
        if len(unspellable) > len(sentences):
            raise UserError(f"{problem}; write the text as the corpus's transcripts are written")
        log.warning("%s; they are left out", problem)
    if not sentences:
        raise UserError(f"{source}: has no words; write one sentence a line")
    return sentences


def _train(
    config: LMConfig,
    vocabulary: int,
    train: list[list[int]],
    dev: list[list[int]],
    seed: int,
    result: Cached,
    checkpoint: Path,
    ranks: Ranks,
) -> None:
    import torch

    from avsr.models.registry import build
    from avsr.recognizers.weights import write_weights
    from avsr.train.language import LanguageModelling
    from avsr.train.loop import fit

    torch.manual_seed(seed)
    lm, part = build("language model", config.model, (vocabulary,), "config", "lm.model")
    log.info("language model: %d training and %d dev sentences", len(train), len(dev))
    shared = config.model_dump(exclude={"model", "text", "batch_tokens"})
    training = TrainConfig(**shared, batch_frames=config.batch_tokens, seed=seed)
    folder, logs = result.folder, checkpoint.parent.with_name("lm_tensorboard")
    history = fit(LanguageModelling(lm, train, dev), training, ranks, checkpoint, logs)
    _move_out(folder)
    with result.writing() as draft:
        write_text(draft / "config.yaml", dump_yaml(part))
        write_text(draft / "history.json", json.dumps(history, indent=1) + "\n")
        write_weights(lm, draft)
    best = min(each.get("dev_perplexity", 0) for each in history)
    log.info("language model: %s%s", folder, f", dev perplexity {best:.2f}" if dev else "")
