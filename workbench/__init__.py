"""The desktop debugger for peteos."""


def version() -> str:
    from importlib import metadata

    return metadata.version("peteos-workbench")
