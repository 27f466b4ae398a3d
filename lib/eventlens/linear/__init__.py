"""Logistic regression, for the foreground classifier and the paper's link scorers."""
