"""Errors, grouped by who can put them right. Each carries a stable code, listed in docs/errors.md."""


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
