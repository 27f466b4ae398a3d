"""Subevent, coreference and temporal links between events."""
