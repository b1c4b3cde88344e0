"""Batch systems, one module for each. interface.py says what a module answers."""
