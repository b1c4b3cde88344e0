"""The driver of matchbench: studies, comparisons and reports."""

__version__ = "0.2.0"
