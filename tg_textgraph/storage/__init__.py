"""Bundles, caches and output folders, all written atomically, and their format versions."""
