"""The tagger's core, and its emulation."""
