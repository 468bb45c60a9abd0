"""The best-known sights, by the number of Wikipedias and sister sites that have a page on each."""

import re
from dataclasses import dataclass

from geotag.collecting.client import Client
from geotag.geo import Position, valid_position

# Listed one by one, since a query that follows subclasses runs past the service's limit of a minute.
_KINDS = {
    "Q570116": "tourist attraction",
    "Q2319498": "landmark",
    "Q4989906": "monument",
    "Q839954": "archaeological site",
    "Q2977": "cathedral",
    "Q120560": "minor basilica",
    "Q32815": "mosque",
    "Q44539": "temple",
    "Q162875": "mausoleum",
    "Q16560": "palace",
    "Q23413": "castle",
    "Q12518": "tower",
    "Q1440300": "observation tower",
    "Q11303": "skyscraper",
    "Q179700": "statue",
    "Q1779653": "colossal statue",
    "Q143912": "triumphal arch",
    "Q12570": "suspension bridge",
    "Q153562": "opera house",
    "Q207694": "art museum",
    "Q174782": "square",
    "Q34038": "waterfall",
}
# P31 is the kind, P625 the position, P373 the category on Commons, and P576 the day on which it was demolished.
_QUERY = """SELECT ?item ?itemLabel ?links ?position ?category WHERE {
  { SELECT ?item ?links (SAMPLE(?anyPosition) AS ?position) (SAMPLE(?anyCategory) AS ?category) WHERE {
      VALUES ?kind { %s }
      ?item wdt:P31 ?kind; wikibase:sitelinks ?links; wdt:P625 ?anyPosition; wdt:P373 ?anyCategory.
      FILTER(?links >= 10)
      MINUS { ?item wdt:P576 [] }
    } GROUP BY ?item ?links ORDER BY DESC(?links) ?item LIMIT %d }
  SERVICE wikibase:label { bd:serviceParam wikibase:language "en,mul". }
} ORDER BY DESC(?links) ?item"""
# Longitude first. A position on another globe starts with that globe's address.
_POINT = re.compile(r"Point\((-?\d+(?:\.\d+)?(?:E-?\d+)?) (-?\d+(?:\.\d+)?(?:E-?\d+)?)\)", re.IGNORECASE)


@dataclass(frozen=True)
class Sight:
    name: str
    category: str
    position: Position


def best_known_sights(client: Client, url: str, count: int) -> list[Sight]:
    query = _QUERY % (" ".join(f"wd:{kind}" for kind in _KINDS), count)
    sights = []
    for binding in client.json(url, {"query": query, "format": "json"}).get("results", {}).get("bindings", []):
        row = {name: cell["value"] for name, cell in binding.items()}
        point = _POINT.fullmatch(row["position"])
        if point and (position := valid_position(float(point[2]), float(point[1]))):
            # An item without a label is labelled with its number.
            name = row["category"] if re.fullmatch(r"Q\d+", row["itemLabel"]) else row["itemLabel"]
            sights.append(Sight(name, row["category"], position))
    return sights
