"""One module for each kind of runner. One that needs more files, as the Edge TPU does, has a folder."""
