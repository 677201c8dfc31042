"""The CoRel paper's procedure for growing a taxonomy."""
