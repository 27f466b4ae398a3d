"""The DESED trigger tagger: one model for the plain, token, utterance and hybrid variants."""
