"""Benchmarks: speed against baselines, and accuracy checks that are not pipeline stages."""
