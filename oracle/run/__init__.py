"""Running cases on targets, and telling their faults apart."""
