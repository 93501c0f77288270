"""The numerics. Nothing here knows of HTTP or pydantic."""
