"""Settings for common kinds of crawl, which `nutchscrapy init -profile` copies into a project."""
