"""The package's version, where every subpackage may import it."""

__version__ = "0.2.0"
