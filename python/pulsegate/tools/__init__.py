"""One module for each outside program, and for finding and installing them."""
