"""Figures. Each is a function from a `Snapshot` to a `Chart`, listed in its task's `Contents`."""
