"""Ops on ragged tensors, which travel as row partitions and flat values."""
