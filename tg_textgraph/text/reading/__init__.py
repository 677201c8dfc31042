"""The readers that turn files and folders into a corpus."""
