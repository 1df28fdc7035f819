"""Every race, by group."""

from collections.abc import Mapping

from bench import Race

from . import databases, headline, shapes, sinks, sources, steps

GROUPS: dict[str, Mapping[str, Race]] = {
    "headline": headline.RACES,
    "sources": sources.RACES,
    "steps": steps.RACES,
    "sinks": sinks.RACES,
    "shapes": shapes.RACES,
    "databases": databases.RACES,
}
SERVERLESS = [group for group in GROUPS if group != "databases"]
RACES = {name: race for races in GROUPS.values() for name, race in races.items()}
