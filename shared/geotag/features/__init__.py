"""One pass of DINOv2 gives a photo's global descriptor and its patch elements."""
