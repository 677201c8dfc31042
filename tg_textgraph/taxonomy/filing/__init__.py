"""Filing documents under a taxonomy."""
