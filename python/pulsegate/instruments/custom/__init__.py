"""The instrument that is a user's own model, and nothing else."""
