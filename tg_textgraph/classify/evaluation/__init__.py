"""Scoring a classifier on test rows."""
