"""Putting a template into dense correspondence with a scan."""
