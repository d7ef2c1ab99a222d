"""Run TensorFlow models and code on JAX, without TensorFlow."""
