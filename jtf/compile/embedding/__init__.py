"""A graph as part of a JAX program, under the transformations and settings of its user."""
