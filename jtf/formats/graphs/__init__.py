"""GraphDefs and FunctionDefs, to and from the IR."""
