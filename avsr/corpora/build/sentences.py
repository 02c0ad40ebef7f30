from avsr.corpora.build.text import sentences

__all__ = ["sentences"]
