"""The stages of pretraining/dvc.yaml, which makes the model that ships in the package."""
