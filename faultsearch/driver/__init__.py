"""The one execution path: from a job to a finished run."""
