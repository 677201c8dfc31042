"""A disk that fills, as far as one process can tell."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk(size):
    """Make every write past this many bytes of a file fail. Python ignores the signal for it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
