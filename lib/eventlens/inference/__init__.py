"""Bundles, and running the models in them."""
