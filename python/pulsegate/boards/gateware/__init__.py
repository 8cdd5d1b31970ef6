"""What a board adds to a core, described with LiteX and Migen."""
