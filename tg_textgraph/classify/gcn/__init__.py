"""Text GCN and the gated GCN, trained on a graph with document nodes."""
