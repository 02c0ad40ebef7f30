"""Training of recognisers and language models. The loop is in `loop.py`."""
