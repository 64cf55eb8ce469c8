"""The built-in learner: a blend of kernel, linear and tree models."""
