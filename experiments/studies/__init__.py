"""The papers' experiments and the benchmarks, which return data."""
