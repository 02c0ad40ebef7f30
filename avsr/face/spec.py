"""The size, scale and colour of a mouth crop (the region of interest)."""

from pydantic import BaseModel, ConfigDict, Field


class CropSpec(BaseModel):
    """An image region centred on the mouth, cut out after the face is aligned to a template.

    The template, or reference face, is Auto-AVSR's 256x256 mean face.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    height: int = Field(default=96, ge=8, le=512)
    width: int = Field(default=96, ge=8, le=512)
    scale: float = Field(default=1.0, gt=0)  # crop pixels for each pixel of the reference face
    colour: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one frame's crop."""
        return (self.height, self.width, 3) if self.colour else (self.height, self.width)

    @property
    def key(self) -> str:
        """A name for these settings, as used in the names of folders."""
        return f"{self.height}x{self.width}_{'rgb' if self.colour else 'grey'}_x{self.scale:g}"
