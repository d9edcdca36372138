"""Jobs that read files and write files: detect, classify, rewrite and swap, with resuming, shards and Ray."""
