"""Put a number into a sentence."""


def counted(number: int, one: str, several: str) -> str:
    """Write a number with the words that agree with it: `counted(2, "row has", "rows have")`."""
    return f"{number:,} {one if number == 1 else several}"
