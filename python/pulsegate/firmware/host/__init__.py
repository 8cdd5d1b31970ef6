"""What the host needs to use a core: a C header, a Python driver and a datasheet."""
