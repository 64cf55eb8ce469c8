"""PAC-Bayesian gradient descent: linear and kernel classifiers with a Gaussian posterior."""
