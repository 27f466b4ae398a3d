"""News features: syntax, event vectors, frames, discourse and dates."""
