"""Searches the parameters of any Python function."""
