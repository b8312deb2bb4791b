"""A search for the settings that earn most within the limits."""
