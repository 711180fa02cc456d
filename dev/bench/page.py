"""Puts figures into their marked places in a page."""

import re
from collections.abc import Mapping


def filled(page: str, sections: Mapping[str, str]) -> str:
    for name, text in sections.items():
        opening, closing = f"<!-- bench: {name} -->", "<!-- /bench -->"
        place = re.search(f"{re.escape(opening)}.*?{closing}", page, flags=re.DOTALL)
        if place is None:
            raise ValueError(f"The page has no place for {name!r}. Add {opening} and {closing}.")
        page = f"{page[: place.start()]}{opening}\n\n{text}\n\n{closing}{page[place.end() :]}"
    return page
