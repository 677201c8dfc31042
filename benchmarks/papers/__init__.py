"""The experiments of the Text GCN and G-GCN-LDA papers."""
