"""Whole models on disk: finding them, telling their formats apart, and reading their MetaGraphs."""
