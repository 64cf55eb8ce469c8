__version__ = "0.2.0"

# How a model is trained: its shuffle, heuristics and learners. A saved model names its own.
RECIPE = 2
