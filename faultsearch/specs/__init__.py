"""Jobs and recipes: the one place for their defaults and their validation."""
