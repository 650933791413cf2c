"""One catalogue, in which the sizes and colours of a model differ in little but their model numbers."""

import itertools
import random

from stream_er import Resolver
from stream_er.evaluation.scores import score

BRANDS = ("Norvik", "Altesa", "Quenby", "Harlow", "Zephra", "Tolmar", "Vireo", "Castell")
THINGS = ("cordless drill", "steam iron", "desk lamp", "laser printer", "air fryer", "hair dryer", "soundbar")
TRAITS = ("compact", "quiet", "rechargeable", "digital", "foldable", "wireless", "premium", "slim", "turbo", "classic")


def test_the_variants_of_a_model_stay_apart():
    draw, rows, truth = random.Random(0), [], {}
    for brand, thing in itertools.product(BRANDS, THINGS):
        letters, number = "".join(draw.sample("ABDEKMRTVX", 2)), draw.randrange(100, 800)
        traits, price = draw.sample(TRAITS, 3), draw.randrange(20, 400)
        for size, colour in itertools.product(range(2), ("black", "white")):
            code = f"{letters}{number + 100 * size}{colour[0].upper()}"
            titles = (
                f"{brand} {' '.join(traits)} {thing} in {colour} - {code}",
                f"{brand} {code[:2]}-{code[2:]} {draw.choice(traits)} {thing}",
            )
            for title in titles[: draw.choice((1, 2))]:
                truth[str(len(rows))] = brand + thing + code
                rows.append({"id": len(rows), "title": title, "price": f"{price + 30 * size + draw.randrange(9)}.99"})
    with Resolver() as resolver:
        resolver.resolve(rows)
        found = score(resolver.entities(), truth, link=False).pairwise
    assert found.precision > 0.95 and found.recall > 0.9, found


def test_a_shared_capacity_does_not_join_two_models():
    names = ("Apple iPhone 13 128GB Black", "Apple iPhone 14 128GB Black", "iPhone 13 (128 GB) black Apple")
    names += ("Samsung Galaxy S22 256GB", "Samsung Galaxy S23 256GB")
    with Resolver() as resolver:
        assert resolver.resolve({"id": name, "name": name} for name in names) == ["e1", "e2", "e1", "e3", "e4"]
