"""Shared infrastructure: errors, files, caches, progress, threads and clusters."""
