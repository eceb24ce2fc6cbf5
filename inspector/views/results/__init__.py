"""One module for each kind of result. Each registers `describe`."""
