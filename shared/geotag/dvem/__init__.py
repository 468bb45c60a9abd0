"""Geo-distinctive visual element matching (Li, Larson and Hanjalic, 2018). Arrays in, arrays out."""
