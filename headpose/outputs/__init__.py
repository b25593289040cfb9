"""Where messages go: one small adapter for each file format or client protocol."""
