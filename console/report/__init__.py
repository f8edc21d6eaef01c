"""A page to share: ``content`` says what is on it, and ``html`` and ``markdown`` write it out."""
