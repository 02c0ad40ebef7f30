"""The specification of a mouth crop."""

from pydantic import BaseModel, ConfigDict, Field


class CropSpec(BaseModel):
    """A window about the mouth of a face that is aligned to the 256x256 reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    height: int = Field(default=96, ge=8, le=512)
    width: int = Field(default=96, ge=8, le=512)
    scale: float = Field(default=1.0, gt=0)  # crop pixels to one reference pixel
    colour: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, 3) if self.colour else (self.height, self.width)

    @property
    def key(self) -> str:
        return f"{self.height}x{self.width}_{'rgb' if self.colour else 'grey'}_x{self.scale:g}"
