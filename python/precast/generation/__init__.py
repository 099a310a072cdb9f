"""The steps of text generation around a model of transformers. Capture traces them with it."""
