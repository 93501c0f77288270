"""The HTTP side: it moves bytes between connections and operations."""
