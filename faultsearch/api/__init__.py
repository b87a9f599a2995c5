"""The Python calls that do work. The commands are thin over these."""
