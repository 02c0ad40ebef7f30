"""Text normalisation, tokenizers, grammars, phonemes and visemes."""
