"""DESED dialogue generation: prompts, transcript formats, decoding and role models."""
