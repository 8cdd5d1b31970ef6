"""The spectrometer's core, and its emulation."""
