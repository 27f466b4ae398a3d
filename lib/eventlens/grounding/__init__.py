"""Foreground/background classifiers."""
