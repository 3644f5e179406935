"""The benchmark. docs/benchmark.md gives its method, and bench.mk the ways to run it."""
