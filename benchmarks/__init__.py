"""Benchmarks. Each compares things side by side in one run; docs/benchmarks.md has the figures."""
