"""From source files to a prepared dataset, and from that to a split."""
