"""FrameNet frame identification, by our model or from a user's SEMAFOR output."""
