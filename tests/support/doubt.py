"""A photo whose guess is neither certain nor hopeless, so that other evidence shows in its confidence."""

from PIL import Image

from geotag_workers.demo.scenes import Scene
from tests.support.pictures import UNINDEXED_SCENE, encode


def doubtful_view(geotagger, scene=2):
    """A double exposure with a scene that is not indexed. The share is found by bisection, as calibrations change."""
    views, low, high = (Scene(scene).view(100), Scene(UNINDEXED_SCENE).view(100)), 0, 1
    for _ in range(10):
        share = (low + high) / 2
        result = geotagger.locate(photo := encode(Image.blend(*views, share)))
        is_right = result.candidates and abs(result.candidates[0].lon - Scene(scene).position[1]) < 0.01
        if is_right and 0.01 < result.confidence < 0.999:
            return photo
        low, high = (share, high) if is_right and result.confidence >= 0.999 else (low, share)
    raise AssertionError("no blend is in doubt")
