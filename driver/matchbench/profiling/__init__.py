"""Profiles the matching of an unmodified program."""
