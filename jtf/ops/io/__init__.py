"""Ops that touch files."""
