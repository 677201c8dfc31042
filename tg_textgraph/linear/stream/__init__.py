"""Training the default classifier in mini-batches."""
