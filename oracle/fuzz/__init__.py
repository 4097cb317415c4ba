"""Open-ended runs: a campaign of jobs with a corpus, and an entry for coverage-guided fuzzers."""
