"""The benchmark. docs/performance.md gives its method, and bench.mk the ways to run it."""
