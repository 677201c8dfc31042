"""From files and folders to a corpus."""
