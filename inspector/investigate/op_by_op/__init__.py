"""Running two runtimes op by op, to tell a faulty op from rounding."""
