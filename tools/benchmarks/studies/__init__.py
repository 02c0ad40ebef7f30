"""Scripts that measure accuracy and robustness for the pages in docs/."""
