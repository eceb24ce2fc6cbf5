"""Arm's Ethos-U NPUs: the targets, and all of their check that starts no process."""
