"""The GRID corpus (Cooke, Barker, Cunningham and Shao, 2006)."""
