"""What one call takes, in wall time: from a cold command line, from Python and over HTTP, small photos and large."""

import re

import httpx
import numpy as np
from PIL import Image

from geotag import Geotagger
from tests.benchmarks.common import Floors, built_index, query_paths, report, scratch, seconds
from tests.support.commands import geotag
from tests.support.pictures import encode
from tests.support.stack import Workers


def median_ms(work, *arguments, **options):
    return 1000 * np.median([seconds(work, *arguments, **options) for _ in range(9)])


def main():
    index, floors = built_index("landmarks"), Floors()
    geotagger = Geotagger.open(index)
    path = next(path for path in query_paths("flickr") if geotagger.locate(path).confidence < 0.001)
    pinned = next(path for path in query_paths() if geotagger.locate(path).confidence > 0.99)
    cold = {
        "help_ms": median_ms(geotag, "--help"),
        "turned_away_ms": median_ms(geotag, "locate", path, "--index", index),
        "pinned_ms": median_ms(geotag, "locate", pinned, "--index", index),
    }
    report("cold start", **cold)
    floors.hold("cold start", cold, at_most={"help_ms": 400, "turned_away_ms": 2000})
    # Enlarged, with a sensor's noise, so that the files are as large as a phone's.
    enlarged = np.asarray(Image.open(path).convert("RGB").resize((4032, 3024), Image.Resampling.BICUBIC))
    large = Image.fromarray(
        (enlarged + np.random.default_rng(0).normal(0, 3, (3024, 4032, 1))).clip(0, 255).astype("u1")
    )
    quick = {"quality": 45, "enc_params": {"preset": "ultrafast"}}
    photos = {
        "512 px JPEG": path.read_bytes(),
        "512 px JPEG that gets a pin": pinned.read_bytes(),
        "12 MP JPEG": encode(large, quality=92),
        "12 MP HEIC with a phone's 320 px thumbnail": encode(large, "HEIF", thumbnails=[320], **quick),
        "12 MP HEIC without one": encode(large, "HEIF", **quick),
    }
    with Workers(scratch()) as workers, httpx.Client(timeout=60) as client:
        api = workers.start("api", index=index, api_listen="127.0.0.1:0").ready()
        url = re.search(r"the page is at (http://[\d.:]+)", api.output)[1] + "/locate"
        times = {}
        for name, photo in photos.items():
            status = client.post(url, content=photo).json()["status"]
            assert status == ("located" if "pin" in name else "unlocated"), name
            times[name] = {
                "Python_ms": median_ms(geotagger.locate, photo),
                "HTTP_ms": median_ms(client.post, url, content=photo),
            }
            report("one photo", photo=name, MB=len(photo) / 1e6, **times[name])
    # A HEIC without a thumbnail cannot be decoded at a reduced size, and is only reported.
    for name in ("12 MP JPEG", "12 MP HEIC with a phone's 320 px thumbnail"):
        floors.hold(name, times[name], at_most={way: small + 100 for way, small in times["512 px JPEG"].items()})
    floors.require()
