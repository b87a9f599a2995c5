"""A trained model with all that it needs to be used again."""
