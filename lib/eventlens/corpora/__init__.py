"""Training corpora: the public catalogue, file formats, validation and preparation."""
