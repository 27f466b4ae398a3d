"""Readers that convert corpus file formats to documents."""
