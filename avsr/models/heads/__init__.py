"""Output heads, which predict tokens or other labels, and define their losses."""
