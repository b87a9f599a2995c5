"""A run as its reader sees it: tables, statistics, figures and the report. It knows no task."""
