"""S3 and its likes, set up by the usual AWS_* variables."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from obstore import exceptions
from obstore.store import S3Store

from geotag.errors import SetupError, UnavailableError

# With none of these, the client would go and ask the instance metadata service, which nobody told it to.
_CREDENTIAL_SOURCES = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)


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
    """Turns the client's errors into those that a folder would raise."""
    try:
        yield
    except (FileNotFoundError, exceptions.NotFoundError):
        raise FileNotFoundError(errno.ENOENT, "no such object", path) from None
    except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
        raise FileExistsError(path) from None
    except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
        raise SetupError("bad_store", f"{where} refuses our credentials") from None
    except (exceptions.InvalidPathError, ValueError):
        raise SetupError("bad_store", f"{where}: the object's key cannot be used") from None
    except exceptions.BaseError as error:
        if code := re.search(
            r"<Code>(NoSuchBucket|AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch)<", str(error)
        ):
            raise SetupError("bad_store", f"{where} answers {code[1]}") from None
        if "InvalidRange" in str(error):
            raise EOFError from None
        raise UnavailableError("store_unavailable", f"{where} does not answer: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
