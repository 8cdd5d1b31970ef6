"""`sim` for the tagger: benches, soaks and their inputs."""
