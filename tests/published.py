"""Tiny models of random weights, in folders laid out like those on Hugging Face."""

import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import (
    GenerationConfig,
    Wav2Vec2Config,
    Wav2Vec2ForCTC,
    WhisperConfig,
    WhisperForConditionalGeneration,
    WhisperTokenizer,
)

SPECIAL = ["endoftext", "startoftranscript", "en", "fr", "transcribe"]
SPECIAL += ["startofprev", "nospeech", "notimestamps"]
TOKENS = {name: 256 + at for at, name in enumerate(SPECIAL)}


def whisper(folder):
    """Its tokens are single bytes."""
    torch.manual_seed(0)
    end, start = TOKENS["endoftext"], TOKENS["startoftranscript"]
    ids = {"eos_token_id": end, "bos_token_id": end, "pad_token_id": end}
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    config = WhisperConfig(
        vocab_size=256 + len(SPECIAL),
        d_model=16,
        init_std=0.2,
        decoder_start_token_id=start,
        begin_suppress_tokens=None,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
        **ids,
    )
    WhisperForConditionalGeneration(config).save_pretrained(folder)
    GenerationConfig(
        decoder_start_token_id=start,
        no_timestamps_token_id=TOKENS["notimestamps"],
        lang_to_id={f"<|{code}|>": TOKENS[code] for code in ("en", "fr")},
        task_to_id={"transcribe": TOKENS["transcribe"]},
        **ids,
    ).save_pretrained(folder)
    names = sorted(ByteLevel.alphabet()) + [f"<|{name}|>" for name in SPECIAL]
    vocabulary = {name: at for at, name in enumerate(names)}
    WhisperTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    return folder


def wav2vec2(folder, large=False):
    """`large` has the norms of the large models."""
    torch.manual_seed(0)
    config = Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[8] * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        initializer_range=0.2,
        feat_extract_norm="layer" if large else "group",
        conv_bias=large,
        do_stable_layer_norm=large,
    )
    Wav2Vec2ForCTC(config).save_pretrained(folder)
    return folder
