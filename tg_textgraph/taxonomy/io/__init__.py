"""Reading seed files, and writing SKOS."""
