"""Words: normalisation, tokens and visemes."""
