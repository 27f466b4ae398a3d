"""Export of trained models as a bundle, with its model card."""
