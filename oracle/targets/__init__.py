"""The things under test, and how a call reaches each kind."""
