"""Targets as users have them: a line of a build file, the file itself, or the built app."""
