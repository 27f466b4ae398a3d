"""Readers of users' articles, and writers of their annotations."""
