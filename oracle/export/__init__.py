"""Test vectors for people with no Python near their device."""
