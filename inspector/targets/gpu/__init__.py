"""What TFLite's GPU delegate would take."""
