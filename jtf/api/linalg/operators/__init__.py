"""Batches of matrices that are stored, applied and inverted by their structure."""
