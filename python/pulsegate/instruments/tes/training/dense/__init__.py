"""Training the dense network in Keras."""
