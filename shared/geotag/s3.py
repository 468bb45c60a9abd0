"""S3 and its likes, set up by the usual AWS_* variables."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from geotag.errors import SetupError, StoreFullError, UnavailableError
from geotag.extras import needs_extra

with needs_extra("s3", "an s3:// address"):
    from obstore import exceptions
    from obstore.store import S3Store

# With none of these, the client would go and ask the instance metadata service, which nobody told it to.
_CREDENTIAL_SOURCES = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)
_WRONG_CREDENTIALS = "our credentials are wrong or have expired"
_WRONG_REGION = "check AWS_REGION and AWS_ENDPOINT_URL"
# Answers that no object is to blame for, and that waiting does not cure.
_SETUP_CODES = {
    **dict.fromkeys(("InvalidAccessKeyId", "SignatureDoesNotMatch"), _WRONG_CREDENTIALS),
    **dict.fromkeys(("ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired"), _WRONG_CREDENTIALS),
    **dict.fromkeys(("PermanentRedirect", "AuthorizationHeaderMalformed", "InvalidRegion"), _WRONG_REGION),
    "IllegalLocationConstraintException": _WRONG_REGION,
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "NoSuchBucket": "there is no such bucket",
    "NotImplemented": "the store lacks something that we need, such as conditional writes",
}
_OBJECT_CODES = ("AccessDenied", "InvalidObjectState", "KeyTooLongError", "InvalidRequest", "XMinioInvalidObjectName")
_FULL_CODES = ("XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded")


class ObjectRefusedError(SetupError):
    """The store turned down this object, and may serve others."""


def connect(url: str) -> S3Store:
    is_public = os.environ.get("AWS_SKIP_SIGNATURE") == "true"
    if not (is_public or any(all(map(os.environ.get, names)) for names in _CREDENTIAL_SOURCES)):
        choices = ", or ".join(" and ".join(names) for names in _CREDENTIAL_SOURCES)
        raise SetupError("bad_setting", f"{url} needs credentials: set {choices}")
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    try:
        return S3Store.from_url(
            url,
            client_options={"allow_http": endpoint.startswith("http://"), "timeout": timedelta(minutes=2)},
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        )
    except (exceptions.BaseError, ValueError) as error:
        raise SetupError("bad_setting", f"{url} cannot be used: {_first_line(error)}") from None


@contextmanager
def reporting(where: str, path: str = "") -> Iterator[None]:
    """Turns the client's errors into those that a folder would raise. The client names most causes only in its text."""
    try:
        yield
    except (exceptions.BaseError, FileNotFoundError, ValueError) as error:
        raise _translate(error, where, path) from None


def _translate(error: Exception, where: str, path: str) -> Exception:
    text = str(error)
    code = found[1] if (found := re.search(r"<Code>(\w+)<", text)) else ""
    if code in _SETUP_CODES:
        return SetupError("bad_store", f"{where} answers {code}: {_SETUP_CODES[code]}")
    if "redirect without LOCATION" in text:
        return SetupError("bad_store", f"{where} answers with a redirect: {_WRONG_REGION}")
    if isinstance(error, FileNotFoundError | exceptions.NotFoundError):
        return FileNotFoundError(errno.ENOENT, "no such object", path)
    if isinstance(error, exceptions.AlreadyExistsError | exceptions.PreconditionError):
        return FileExistsError(path)
    if isinstance(error, exceptions.UnauthenticatedError):
        return SetupError("bad_store", f"{where}: {_WRONG_CREDENTIALS}")
    if isinstance(error, exceptions.PermissionDeniedError) or code in _OBJECT_CODES:
        return ObjectRefusedError("bad_store", f"{where} answers {code or 'AccessDenied'} to our credentials")
    if isinstance(error, exceptions.InvalidPathError | ValueError):
        return ObjectRefusedError("bad_store", f"{where}: the object's key cannot be used")
    if code == "InvalidRange":
        return EOFError()
    if code in _FULL_CODES:
        return StoreFullError("store_unavailable", f"{where} is full: {code}")
    return UnavailableError("store_unavailable", f"{where} does not answer: {_first_line(error)}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
