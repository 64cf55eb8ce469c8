"""Rows in blocks, their columns' kinds and fingerprint, and the sample with its shuffle."""
