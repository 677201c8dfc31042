"""Sentences, and the terms mined from them."""
