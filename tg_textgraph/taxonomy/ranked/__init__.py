"""The default procedure for growing a taxonomy."""
