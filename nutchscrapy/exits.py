"""Exit statuses. The first two are Nutch's, which scripts test for."""

NOTHING_DUE = 1
FAILED = 255
# The audit has found what -failOn names.
PROBLEMS_FOUND = 1
# What a shell reports for a process that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141
