"""Keeps tests, the demo and the benchmark away from any real AWS account."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

REGION = "us-east-1"
# Nothing listens on the discard port, so a call that no test expected fails at once.
NOWHERE = "http://127.0.0.1:9"
# snowfence takes this to mean that it is on Lambda. Nothing calls the address.
AS_ON_LAMBDA = {"AWS_LAMBDA_RUNTIME_API": urlsplit(NOWHERE).netloc}

_DROPPED_PREFIXES = ("AWS_", "SNOWFENCE_", "POWERTOOLS_", "TF_")
_PROXIES = {"http_proxy", "https_proxy", "all_proxy"}


def isolated_environment(
    endpoint: str = NOWHERE, base: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """A copy of `base` in which every AWS client has dummy keys and talks to `endpoint` alone."""
    if urlsplit(endpoint).hostname != "127.0.0.1":
        raise ValueError(f"{endpoint} is not on loopback. Use an address on 127.0.0.1.")
    kept = {name: value for name, value in base.items() if not name.startswith(_DROPPED_PREFIXES)}
    if any(name.lower() in _PROXIES for name in kept):
        # Installers still need the proxy; the emulator must not be asked for through it.
        direct = f"127.0.0.1,localhost,{kept.get('no_proxy', kept.get('NO_PROXY', ''))}"
        kept |= {"no_proxy": direct, "NO_PROXY": direct}
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
