"""Filing under a taxonomy: its experiments, and the fit of its rule."""
