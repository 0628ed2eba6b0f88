"""Measurements of a real server. `python -m benchmarks.run --help` starts here."""
