"""Reading an HTML page: one tree, built in C, from which everything else is taken."""
