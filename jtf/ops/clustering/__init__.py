"""The ops behind k-means."""
