"""A package, so that the shared browser closes after its last test."""
