"""Vela, Arm's compiler for the Ethos-U NPUs, and the check that asks it."""
