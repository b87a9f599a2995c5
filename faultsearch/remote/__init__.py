"""Gets a job ready for a cluster that sees nothing of this machine."""
