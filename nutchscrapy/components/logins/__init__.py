"""Crawling sites that want a password, a token or a session."""
