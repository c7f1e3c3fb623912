"""Providers that are reached through litellm. Importing this package does not import litellm."""
