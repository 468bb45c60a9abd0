"""References from Wikimedia Commons, for an operator who has none."""
