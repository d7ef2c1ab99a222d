"""Ops on strings, which are bytes: NULs and invalid UTF-8 pass through unchanged."""
