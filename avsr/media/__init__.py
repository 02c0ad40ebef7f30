"""Any file, as frames and samples on one clock."""
