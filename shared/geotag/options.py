"""The choices that the command line and Python share. It imports nothing heavy, so that `--help` stays quick."""

from typing import Literal, get_args

Method = Literal["fused", "dvem", "gvr", "visnn"]
METHODS: tuple[Method, ...] = get_args(Method)
DEFAULT_METHOD: Method = "fused"
Device = Literal["auto", "cpu", "cuda"]
PresetName = Literal["default", "accurate", "paper"]

# A wrong pin is worse than none: publishing from here on counts it as four times as bad as a missed one.
DEFAULT_THRESHOLD = 0.8
# Photos within this distance are of one place, and a pin within it is right.
PLACE_M = 1000.0
# Enough to hold every rival place, and few enough to regress the query on within a millisecond.
SHORTLIST_LENGTH = 100
# With fewer uploaders than this, a place may be one household's.
LANDMARK_USERS = 3
