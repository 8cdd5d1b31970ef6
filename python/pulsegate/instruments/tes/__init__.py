"""The TES pulse tagger: a variational autoencoder scores each record, in firmware."""
