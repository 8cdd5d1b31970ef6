"""The hls4ml backend. Every `import hls4ml` loads it, so nothing here loads Keras until used."""

NAME = "Pulsegate"
