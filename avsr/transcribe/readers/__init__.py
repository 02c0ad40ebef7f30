"""Adapters that let each kind of model recognize the speakers' turns of a recording."""
