"""Errors, grouped by who can put them right. Each carries a stable code, listed in docs/errors.md."""

# What may be wrong with one message.
INPUT_CODES = (
    *("not_a_photo", "damaged_photo", "decoder_crashed", "decode_timeout", "bad_message", "no_position"),
    *("too_many_bytes", "too_many_pixels", "too_many_tags", "json_too_deep", "key_mismatch"),
    *("not_found", "unreadable", "forbidden_uri", "fetch_failed"),
)


class GeotagError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InputError(GeotagError):
    """One photo, row or message is at fault. The others go on."""


class SetupError(GeotagError):
    """Nothing can run until the operator acts."""


class UnavailableError(GeotagError):
    """Something we depend on does not answer. Waiting may cure it, and no photo is to blame."""


class StoreFullError(UnavailableError):
    """A write was turned down for want of space. Unlike one that timed out, it will not take effect later."""
