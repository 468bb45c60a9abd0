"""What a photo's tags and title say of where it was taken."""
