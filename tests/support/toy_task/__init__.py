"""A whole task in one folder: it seeks the number that its job names."""
