"""The tflite-inspector command: one module for each subcommand."""
