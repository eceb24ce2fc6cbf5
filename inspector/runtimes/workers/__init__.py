"""The processes in which runtimes live, and how we talk to them."""
