"""Files from Hugging Face."""

import huggingface_hub
import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError


def hub_files(repository, *patterns):
    """A model's folder with only these files. Skips if it cannot be had."""
    try:
        return huggingface_hub.snapshot_download(repository, allow_patterns=list(patterns))
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        pytest.skip(f"{repository} cannot be had from Hugging Face ({type(error).__name__})")
