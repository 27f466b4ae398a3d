"""The training loop, device selection and pretrained model loading."""
