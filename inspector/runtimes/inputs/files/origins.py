"""Where a choice of preprocessing came from, for the note that lists the choices."""

from enum import Enum


class Origin(Enum):
    USER = "yours"
    METADATA = "metadata"
    INPUT_RANGE = "the input's range"
    INPUT_TYPE = "the input's type"
    INPUT_SHAPE = "the input's shape"
    FIRST_OPS = "the model's first ops"
    ASSUMED = "assumed"
    METADATA_UNFIT = "assumed, since the metadata's mean and std do not fit the input"

    def mark(self, step: str) -> str:
        return f"{step} ({self.value})"


def user_or_assumed(choice: object) -> Origin:
    return Origin.ASSUMED if choice is None else Origin.USER
