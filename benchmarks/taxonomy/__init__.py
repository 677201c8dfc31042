"""Fits the weights that taxonomies are grown with, and scores them."""
