from avsr.corpora.build.text import are_alike

__all__ = ["are_alike"]
