"""`resample`: run a sampler on a table."""
