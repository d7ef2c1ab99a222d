"""What several namespaces need. None of it is public."""
