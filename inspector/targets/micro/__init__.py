"""What TFLite Micro takes, from a table that was measured on its real builds."""
