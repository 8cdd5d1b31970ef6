"""The TES pulse tagger: an autoencoder judges each record, and an optimal filter measures it."""
