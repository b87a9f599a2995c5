"""Trains classifiers, and makes a winner of the best. It knows nothing of searches."""
