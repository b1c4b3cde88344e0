"""What every reader's schema shares: bounded numbers, and the name of the field that is wrong."""

from typing import Annotated

from pydantic import Field, ValidationError

# Counters have 64 bits, and anything larger would overflow in arithmetic later.
LARGEST = 1 << 64
Count = Annotated[int, Field(strict=True, ge=0, lt=LARGEST)]
Number = Annotated[float, Field(strict=True, gt=-LARGEST, lt=LARGEST, allow_inf_nan=False)]


def name_wrong_field(error: ValidationError) -> str:
    keys = [part for part in error.errors()[0]["loc"] if isinstance(part, str)]
    return keys[-1] if keys else "record"
