"""Neural-network ops: activations, convolution, pooling, normalisation, losses and recurrence."""
