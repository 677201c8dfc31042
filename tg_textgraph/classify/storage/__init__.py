"""The parts of a classifier as the values that a bundle holds."""
