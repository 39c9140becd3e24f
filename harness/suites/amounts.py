"""The kinds of number that a recipe may hold."""

from typing import Annotated

from pydantic import Field, FiniteFloat

Positive = Annotated[FiniteFloat, Field(gt=0)]
Decibels = Annotated[FiniteFloat, Field(ge=-100, le=100)]
Count = Annotated[int, Field(gt=0, le=1_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
