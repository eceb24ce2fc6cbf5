"""Choosing which releases to run, in a list whose behaviour need not change only once."""

from collections.abc import Callable, Collection, Iterable


class ReleaseSearch:
    """Works on positions in a list of releases, oldest first.

    `is_alike(older, newer)` runs both, and gives None if the older one cannot be had.
    """

    def __init__(
        self, is_alike: Callable[[int, int], bool | None], at_hand: Collection[int], hints: Iterable[int]
    ) -> None:
        """A hint is a position whose behaviour is predicted to differ from that of the next."""
        self._is_alike, self._at_hand, self._hints = is_alike, at_hand, sorted(hints, reverse=True)
        self._tried: set[int] = set()

    def last_change(self, newest: int) -> tuple[int, int] | None:
        """Two releases with none left between them: one unlike `newest`, and a later one that is like it."""
        like, unlike = {newest}, -1
        skipped: set[int] = set()
        while True:
            ceiling = min(place for place in like if place > unlike)
            open_places = [place for place in range(unlike + 1, ceiling) if place not in skipped]
            if not open_places and unlike >= 0:
                return unlike, ceiling
            # All is alike down to the oldest, but a fault may have come and gone in what was stepped over.
            spare = (self._tried | set(self._at_hand)).union(self._hints) - like - skipped
            spare = {place for place in spare if place < newest}
            if not open_places and not spare:
                return None
            place = self._choose(open_places) if open_places else max(spare)
            self._tried.add(place)
            verdict = self._is_alike(place, newest)
            if verdict is None:
                skipped.add(place)
            elif verdict:
                like.add(place)
            else:
                unlike = place

    def _choose(self, places: list[int]) -> int:
        """What has been run, then both sides of a predicted change, then an installed one near the middle."""
        known = [place for place in reversed(places) if place in self._tried]
        hinted = [place for hint in self._hints for place in (hint + 1, hint) if place in places]
        quarter = len(places) // 4
        middle = places[len(places) // 2]
        central = [place for place in places[quarter : len(places) - quarter] if place in self._at_hand]
        return [*known, *hinted, *sorted(central, key=lambda place: abs(place - middle)), middle][0]
