"""A broad crawl on many machines. Run the same command on each, with `dir` on a shared mount or S3:

    export REDIS_URL=redis://:password@10.0.0.5
    scrapy crawl nutch -a seeds=urls -a dir=s3://bucket/crawl \\
        -a topN=1000000 -a depth=-1 -a workers=auto

The address comes from the environment, so that its password is in no file and no process list.
"""

import os

from nutchscrapy.profiles.broad import *  # noqa: F403

REDIS_URL = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379")

# Empty: the leader runs the batch steps itself.
NUTCH_STEP_DASK_SCHEDULER = os.environ.get("DASK_SCHEDULER_ADDRESS", "")
