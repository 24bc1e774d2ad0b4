"""Finds the pages that nearly repeat others, for `dedup -near`."""
