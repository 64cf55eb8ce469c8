"""Weighted majority votes: ensembles of small models, and forests."""
