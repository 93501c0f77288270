"""The web page: static files that the service serves as they stand."""
