"""The entry point through which hls4ml finds our backend."""


def register(**_: object) -> None:
    from hls4ml.backends.backend import get_available_backends, register_backend

    from .backend import NAME
    from .backend.flows import PulsegateBackend

    if NAME.lower() not in get_available_backends():
        register_backend(NAME, PulsegateBackend)
