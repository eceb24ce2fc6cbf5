"""The real Edge TPU: its compiler, the compiler's log, and the device as a runner."""
