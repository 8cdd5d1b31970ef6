"""The instrument that is a user's own QKeras model, and nothing else."""
