"""One self-contained HTML page about runs, and their figures as files."""
