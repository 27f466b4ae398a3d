"""What a document's links imply. The models that predict links are in `relations`."""
