"""The package's version, in a module that every subpackage may import."""

__version__ = "0.3.0"
