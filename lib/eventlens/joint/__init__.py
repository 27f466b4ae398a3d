"""Training the joint model, and exporting it for `eventlens.inference`."""
