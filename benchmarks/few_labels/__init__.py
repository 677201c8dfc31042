"""The default model with few labels: the fit of its starting values, and its measurement."""
