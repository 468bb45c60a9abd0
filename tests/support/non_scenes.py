"""Pictures that show no place."""

import numpy as np
from PIL import Image, ImageDraw


def blank(shade=12):
    return Image.fromarray(np.random.default_rng(0).normal(shade, 3, (480, 640, 3)).clip(0, 255).astype(np.uint8))


def screenshot(background="white", ink="black"):
    image = Image.new("RGB", (590, 1280), background)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 590, 110), "teal")
    for row in range(150, 1200, 90):
        draw.text((30, row), f"Message {row}: see you at the station", ink, font_size=28)
    return image


def document():
    """Photographed: unevenly lit, and noisy."""
    image = Image.new("RGB", (900, 1200), (222, 218, 206))
    for row in range(90, 1100, 36):
        ImageDraw.Draw(image).text(
            (80, row), "The parties agree to the following terms and conditions", 30, font_size=26
        )
    lit = np.asarray(image) * np.linspace(0.85, 1, 900)[:, None] + np.random.default_rng(0).normal(0, 4, (1200, 900, 1))
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8))
