"""Recording the converter's passes, and reading what it printed."""
