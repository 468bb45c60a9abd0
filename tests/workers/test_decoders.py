import sys

import pytest
from PIL import Image

from geotag.errors import InputError
from geotag.photos.decoding import decode
from geotag_workers.intake.decoders import DecoderPool
from tests.support.pictures import encode, view

FRAGILE = "tests.support.fragile_decoder"
FRAGILE_TAGGER = f"""
import functools, sys
from geotag_workers import cli
from geotag_workers.serving import service
service.DecoderPool = functools.partial(service.DecoderPool, module={FRAGILE!r})
sys.argv = ["geotag", "run", "tagger"]
cli.main()"""


@pytest.mark.parametrize(
    ("poison", "code"), [(b"crash", "decoder_crashed"), (b"hang", "decode_timeout"), (b"", "not_a_photo")]
)
def test_a_poisonous_photo_costs_only_itself(poison, code):
    decoder, large = DecoderPool(3, FRAGILE), encode(Image.new("L", (7000, 5000)), "PNG")
    with pytest.raises(InputError) as caught:
        decoder(poison, 50_000)
    assert caught.value.code == code
    assert decoder(large, 50_000) == decode(large, 50_000)


def test_a_child_that_died_idle_is_not_held_against_the_next_photo():
    decoder = DecoderPool(30)
    photo = decoder(view(), 50_000)
    decoder._idle.queue[0]._process.kill()
    assert decoder(view(), 50_000) == photo


def test_a_photo_that_kills_its_decoder_does_not_block_its_partition(stack, scenes_index):
    for key, photo in (("before", view()), ("poison", view() + b"crash"), ("after", view(1))):
        stack.send(key, photo, partition=0)
    tagger = stack.start("tagger", [sys.executable, "-c", FRAGILE_TAGGER], index=scenes_index)
    statuses = {id: result["status"] for id, result in stack.by_key("located", 3).items()}
    assert statuses == {"before": "located", "poison": "failed", "after": "located"}
    assert stack.by_key("dead", 1)["poison"]["error"]["code"] == "decoder_crashed"
    assert (tagger.terminate(), stack.committed()) == (0, 3)
