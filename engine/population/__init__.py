"""A made-up country that looks like a register, with planted truths."""
