"""A user's own loss: check it, minimise it, and spare it calls."""
