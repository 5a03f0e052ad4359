"""The relation codes of the Dutch person network. A record's code says what the target is to the source."""

LABELS: dict[int, str] = {
    101: "close neighbour",
    102: "nearby neighbour",
    201: "colleague",
    301: "parent",
    302: "co-parent",
    303: "grandparent",
    304: "child",
    305: "grandchild",
    306: "full sibling",
    307: "half sibling",
    308: "sibling, kind unknown",
    309: "cousin",
    310: "nephew or niece",
    311: "uncle or aunt",
    312: "spouse",
    313: "unmarried partner",
    314: "parent-in-law",
    315: "child-in-law",
    316: "sibling-in-law",
    317: "step-parent",
    318: "stepchild",
    319: "step-sibling",
    320: "cousin-in-law",
    321: "nephew or niece in law",
    322: "uncle or aunt in law",
    401: "housemate",
    402: "institution housemate",
    501: "primary school",
    502: "special school",
    503: "secondary school",
    504: "vocational school",
    505: "professional college",
    506: "university",
}

LAYERS: dict[str, tuple[int, ...]] = {
    layer: tuple(code for code in LABELS if code // 100 == hundreds)
    for hundreds, layer in enumerate(["neighbours", "work", "family", "household", "school"], start=1)
}
