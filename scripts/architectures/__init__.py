"""Small models of many architectures, exported by TensorFlow with the results that it gives."""
