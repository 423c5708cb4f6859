"""Scripts behind the published figures. Run one with `python -m benchmarks.NAME`."""
