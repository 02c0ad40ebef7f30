"""What was done to a test set before it was decoded: noise, then damage."""

from typing import NamedTuple

from avsr.data.streams import VIEWS, View


class Condition(NamedTuple):
    noise: str | None = None  # "babble", "white", "speaker", or the name of a folder
    snr: float | None = None
    damage: str | None = None

    @classmethod
    def named(cls, name: str, snr: float | None, damage: str | None) -> "Condition":
        if snr is None:
            return cls(damage=damage)
        return cls(name.removesuffix(f"+{damage}") if damage else name, snr, damage)

    @property
    def name(self) -> str:
        """`condition` in results.json, such as `babble+covered`."""
        return "+".join(filter(None, (self.noise, self.damage))) or "clean"

    def __str__(self) -> str:
        level = self.noise and f"{self.noise} {self.snr:g} dB"
        return " + ".join(filter(None, (level, self.damage))) or "clean"

    def felt_by(self, view: View) -> "Condition":
        """Without the parts that cannot change what this view reads."""
        felt = self if "audio" in VIEWS[view] else Condition(damage=self.damage)
        if self.damage:
            from avsr.data.damage import Damage  # it brings the readers of archives

            damage = Damage.parse(self.damage)
            if damage.streams.isdisjoint(VIEWS[view]) or (damage.needs_both and view != "av"):
                return felt._replace(damage=None)
        return felt

    @property
    def order(self) -> tuple[str, bool, bool, str, float]:
        """Undamaged first; clean, then babble, then the rest, each from quiet to loud."""
        noise = self.noise or ""
        return self.damage or "", bool(noise), noise != "babble", noise, -(self.snr or 0)
