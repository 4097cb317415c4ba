"""`kernel-oracle bench`: checks each contender's result, then times them side by side."""
