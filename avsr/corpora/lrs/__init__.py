"""LRS2 and LRS3: sentences from BBC programmes and from TED talks."""
