"""updatehostdb and hostinject: the hostdb's record of each host."""
