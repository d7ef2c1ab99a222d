"""Random ops, which draw the same Philox streams as TensorFlow on a CPU."""
