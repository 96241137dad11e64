"""Reads the states that releases 0.1 and 0.2 saved."""

from typing import Any

import keras

from .shampoo import Shampoo


def upgraded(progress: dict[str, Any]) -> dict[str, Any]:
    """Return a state's "progress" record in today's form."""
    if "stage_end_steps" in progress:
        return progress
    ends, first_epoch = progress["stage_ends"], progress["history"][0]
    # The ends were in epochs, unless stages were shorter than epochs, which shows in the first.
    is_in_steps = len(ends) > 1 and first_epoch["stage"] > 1
    steps = ends if is_in_steps else [end * first_epoch["steps"] for end in ends]
    # Release 0.1 gave every model the end-to-end activations.
    return {"built_for": "end-to-end", **progress, "stage_end_steps": steps}


def saved_variables(optimizer: keras.Optimizer, count: int) -> list[keras.Variable]:
    """Return the variables of which a state holds `count`. Shampoo's rate was none, and keeps the recipe's value."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    lacks_rate = isinstance(inner, Shampoo) and count == len(optimizer.variables) - 1
    return [variable for variable in optimizer.variables if not (lacks_rate and variable is inner.learning_rate)]
