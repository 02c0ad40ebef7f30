"""A test condition: the noise and the corruption that are applied before decoding."""

from typing import NamedTuple

from avsr.data.streams import VIEWS, View


class Condition(NamedTuple):
    """Additive noise at an SNR in dB, and another corruption of the input. The default is clean."""

    noise: str | None = None  # "babble", "white", "speaker", or the name of a folder of noise files
    snr: float | None = None
    damage: str | None = None  # the corruption, such as "covered" for an occluded mouth

    @classmethod
    def named(cls, name: str, snr: float | None, damage: str | None) -> "Condition":
        """Rebuild a condition from the keys `condition`, `snr` and `damage` of results.json."""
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

    def affecting_view(self, view: View) -> "Condition":
        """The part of the condition that affects video ("v"), audio ("a") or both ("av")."""
        affecting = self if "audio" in VIEWS[view] else Condition(damage=self.damage)
        if self.damage:
            from avsr.data.damage import Damage  # imported here, since it is slow to import

            damage = Damage.parse(self.damage)
            if damage.streams.isdisjoint(VIEWS[view]) or (damage.needs_both and view != "av"):
                return affecting._replace(damage=None)
        return affecting

    @property
    def order(self) -> tuple[str, bool, bool, str, float]:
        """A sort key: by corruption; then clean, babble and other noises; then by falling SNR."""
        noise = self.noise or ""
        return self.damage or "", bool(noise), noise != "babble", noise, -(self.snr or 0)
