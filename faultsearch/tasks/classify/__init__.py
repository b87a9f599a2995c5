"""Searches classifiers for a dataset, scores the winner on unseen data, and deploys it."""
