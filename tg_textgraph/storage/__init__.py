"""Bundles, caches and output folders, all written atomically. Nothing here imports torch."""
