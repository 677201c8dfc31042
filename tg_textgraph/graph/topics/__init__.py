"""LDA, and the edges of topic nodes."""
