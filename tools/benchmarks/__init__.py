"""The timings of `tools/benchmark.sh`, and in `studies/` what measures accuracy."""
