"""From verdicts to tables, files and pages."""
