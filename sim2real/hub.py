"""Policies on the Hugging Face Hub, named as hf://USER/REPOSITORY[@REVISION][/FILE]."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sim2real.errors import InputError
from sim2real.files import MEGABYTE

SCHEME = "hf://"
REPOSITORY = r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9_][\w.-]{0,95}"
LARGEST = 256 * MEGABYTE


def is_on_hub(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(SCHEME)


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Raise the client's errors as `InputError`."""
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.LocalEntryNotFoundError:
        raise InputError(f"Cannot reach the Hub for {what}, and it is not in the cache. Check the network.") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"The Hub has no such revision of {what}. Check it.") from None
    except errors.EntryNotFoundError:
        raise InputError(f"{what} has no such file. Name its ONNX file, as in hf://USER/REPOSITORY/FILE.") from None
    except errors.RepositoryNotFoundError:
        raise InputError(f"The Hub has no {what} that you may use. Check the name, or run `hf auth login`.") from None
    except (errors.HfHubHTTPError, errors.HFValidationError, errors.LocalTokenNotFoundError) as error:
        cause = str(getattr(error, "server_message", None) or error).strip().splitlines()[0]
        raise InputError(f"The Hub refused {what} ({cause:.200}). Check the name, and `hf auth whoami`.") from None
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled) as error:
        raise InputError(f"Cannot reach the Hub for {what} ({error!s:.200}). Check the network.") from None


def download(source: str) -> Path:
    """The policy's file in the Hub's cache, beside its manifest if it has one. Nothing else is fetched."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    found = re.fullmatch(rf"({REPOSITORY})(?:@([\w.-]+))?(?:/(.*))?", source[len(SCHEME) :], re.ASCII)
    if not found or not re.fullmatch(r"([\w-][\w.-]*/)*[\w-][\w.-]*\.onnx", file := found[3] or "policy.onnx", re.I):
        raise InputError(f"Cannot read '{source:.200}'. Write hf://USER/REPOSITORY, or hf://USER/REPOSITORY/FILE.onnx.")
    repository, revision = found[1], found[2]
    size = None
    with suppress(InputError), explained(source):  # The download itself then says what is wrong, or uses the cache.
        size = get_hf_file_metadata(hf_hub_url(repository, file, revision=revision)).size
    if (size or 0) > LARGEST:
        raise InputError(f"{source} is over the limit of {LARGEST // MEGABYTE} MB. Check that it is the right file.")
    with explained(source):
        path = Path(hf_hub_download(repository, file, revision=revision))
        if file == "policy.onnx":
            with suppress(errors.EntryNotFoundError):
                hf_hub_download(repository, "manifest.json", revision=path.parent.name)  # of the same commit
    return path
