"""One function per route: bytes in, bytes out."""
