"""Sentences and words in raw English and Chinese text."""
