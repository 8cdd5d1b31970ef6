"""The channels of an array's core, in the order in which their samples are interleaved."""

from collections.abc import Sequence
from dataclasses import replace

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from .config import MOST_CHANNELS, Array, Config
from .layout import Layout
from .settings import Settings


def is_array(design: Design[Config]) -> bool:
    return bool(design.channels or design.config.array.channels)


def channel_designs(design: Design[Config]) -> dict[int, Design[Config]]:
    """By the N of each `chanN`. One design with `array.channels` serves channels 0 onwards."""
    if not design.channels:
        return dict.fromkeys(range(design.config.array.channels or 1), design)
    if len(design.channels) > MOST_CHANNELS:
        raise PulsegateError(
            f"{design.name} has {len(design.channels)} channels, and a core takes {MOST_CHANNELS}"
        )
    return {int(number): own for number, own in design.channels.items()}


def channel_settings(design: Design[Config]) -> list[Settings]:
    if design.channels:
        return [Settings.of(own) for own in design.channels.values()]
    return [Settings.of(design)] * len(channel_designs(design))


def some_channels(design: Design[Config], numbers: Sequence[int]) -> Design[Config]:
    """A smaller array, of the channels with these numbers."""
    if design.channels:
        return replace(design, channels={str(n): design.channels[str(n)] for n in numbers})
    config = design.config.model_copy(update={"array": Array(channels=len(numbers))})
    return replace(design, config=config)


def shared_layout(design: Design[Config]) -> Layout:
    """Refuses channels that cannot share a core."""
    layouts: dict[Layout, str] = {}
    for own in design.channels.values() or [design]:
        if (settings := Settings.of(own)).dense:
            raise PulsegateError(
                f"{own.name} has the dense network, whose core serves one channel: train the "
                "default `tes` on its data"
            )
        layouts.setdefault(settings.layout, own.name)
    if len(layouts) > 1:
        listed = "; ".join(
            f"{name} has {'signed' if layout.signed else 'unsigned'} records of {layout.samples} "
            f"samples, {layout.presamples} before the trigger"
            for layout, name in list(layouts.items())[:2]
        )
        raise PulsegateError(
            f"one core cannot serve these: {listed}. If only the last differs, train them with "
            "model.presamples"
        )
    return next(iter(layouts))
