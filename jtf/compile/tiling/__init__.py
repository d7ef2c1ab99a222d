"""Runs a batch in cache-sized tiles across cores, where its rows are proven independent."""
