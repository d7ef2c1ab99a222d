"""Checkpoints: tensor bundles, the older single files, and the state file of a folder."""
