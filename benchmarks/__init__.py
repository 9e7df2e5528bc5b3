"""Times classwise beside its peers. Run with `uv run --group peers python -m benchmarks`."""
