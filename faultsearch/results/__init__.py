"""A run as it is stored and read. Nothing here imports Ray or torch."""
