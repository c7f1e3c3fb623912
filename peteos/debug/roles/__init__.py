"""What the role editor needs of a host."""
