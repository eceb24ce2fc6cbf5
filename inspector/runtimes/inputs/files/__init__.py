"""From the user's pictures, sound files and array files to cases."""
