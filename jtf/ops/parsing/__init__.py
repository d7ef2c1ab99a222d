"""Ops that turn serialised records into tensors."""
