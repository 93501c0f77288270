"""The wire contract: requests, responses and problem documents."""
