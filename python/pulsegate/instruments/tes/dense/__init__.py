"""The QKeras network on whole records: the paper's, and that of format-1 designs."""
