"""Stages written out value by value, as C++ with no loops, for rates that need wide beats."""
