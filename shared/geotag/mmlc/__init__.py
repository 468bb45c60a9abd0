"""Landmark labelling and the multimodal landmark classifier (Zhang, Wang, Li and Ma, 2018). Arrays in, arrays out."""
