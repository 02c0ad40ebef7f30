from avsr.data.segments import UtteranceArchive as Cuts
from avsr.data.segments import overlap_entry_key

__all__ = ["Cuts", "overlap_entry_key"]
