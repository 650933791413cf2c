"""Counts in messages."""


def counted(count: int, noun: str) -> str:
    """`1 entity`, `2,000 entities`. For nouns with a regular plural."""
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"
