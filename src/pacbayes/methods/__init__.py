"""The ways to train: a folder for each family, with its estimator, solver and evidence."""
