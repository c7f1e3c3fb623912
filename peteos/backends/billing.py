"""Names who bills a backend's requests. The backend's own name cannot: the user chooses it."""

from urllib.parse import urlsplit

from peteos.backends.credentials import Credentials
from peteos.backends.entry import Backend, url_problem
from peteos.backends.hosted.providers import PROVIDERS, Provider, first_set, provider_name
from peteos.errors import ConfigError


def provider_of(backend: Backend) -> str:
    """Return the origin of an HTTPS address, or the `api_type` if there is no address, or else nothing."""
    if backend.url:
        try:
            url = Credentials(backend).url
        except ConfigError:  # The request reports it.
            return ""
    else:
        kind = provider_name(backend)
        # With these, litellm sends a provider's requests to another server.
        url = first_set((*PROVIDERS.get(kind, Provider()).url_variables, f"{kind.upper()}_API_BASE"))
        if not url:
            return kind
    if url_problem(url):
        return ""
    # The rest of an address may hold a key.
    parts = urlsplit(url.strip())
    return f"https://{parts.hostname}" if parts.scheme == "https" else ""
