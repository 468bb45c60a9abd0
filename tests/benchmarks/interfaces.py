"""What one call takes, in wall time: from a cold command line, from Python and over HTTP, small photos and large."""

import re

import httpx
import numpy as np
from PIL import Image

from geotag import Geotagger
from tests.benchmarks.common import built_index, query_paths, report, scratch, seconds
from tests.support.commands import geotag
from tests.support.pictures import encode
from tests.support.stack import Workers


def median_ms(work, *arguments, **options):
    return 1000 * np.median([seconds(work, *arguments, **options) for _ in range(9)])


def main():
    index = built_index("landmarks")
    geotagger = Geotagger.open(index)
    path = next(path for path in query_paths() if geotagger.locate(path).confidence > 0.99)
    report(
        "cold start", help_ms=median_ms(geotag, "--help"), locate_ms=median_ms(geotag, "locate", path, "--index", index)
    )
    # Enlarged, with a sensor's noise, so that the files are as large as a phone's.
    enlarged = np.asarray(Image.open(path).convert("RGB").resize((4032, 3024), Image.Resampling.BICUBIC))
    large = Image.fromarray(
        (enlarged + np.random.default_rng(0).normal(0, 3, (3024, 4032, 1))).clip(0, 255).astype("u1")
    )
    quick = {"quality": 45, "enc_params": {"preset": "ultrafast"}}
    photos = {
        "512 px JPEG": path.read_bytes(),
        "12 MP JPEG": encode(large, quality=92),
        "12 MP HEIC with a phone's 320 px thumbnail": encode(large, "HEIF", thumbnails=[320], **quick),
        "12 MP HEIC without one": encode(large, "HEIF", **quick),
    }
    with Workers(scratch()) as workers, httpx.Client(timeout=60) as client:
        api = workers.start("api", index=index, api_listen="127.0.0.1:0").ready()
        url = re.search(r"the page is at (http://[\d.:]+)", api.output)[1] + "/locate"
        for name, photo in photos.items():
            assert client.post(url, content=photo).json()["status"] == "located"
            times = {
                "Python_ms": median_ms(geotagger.locate, photo),
                "HTTP_ms": median_ms(client.post, url, content=photo),
            }
            report("one photo", photo=name, MB=len(photo) / 1e6, **times)
