"""From a picture as it was saved to pixels of 8 bits."""

import struct
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from inspector.errors import InputError
from inspector.runtimes.inputs.files.finding import require_content

MAX_PIXELS = 2**27
"""Above a phone's 108 megapixels. A small file can declare a picture that fills the memory."""
REDUCING_GAP = 3
"""Quick shrinking stops at this multiple of the final size, so that the filter decides the result."""

# Pillow knows more formats, but opens some of them by starting other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. ImageOps.exif_transpose also writes the tags again, which fails on damaged ones."""


@dataclass(frozen=True)
class Decoded:
    """A picture as it is stored. Its methods and `size` see it upright."""

    picture: Image.Image
    extent: tuple[float, float]
    """The width and height that have content: a scaled JPEG can end in part of a pixel."""
    orientation: int

    @property
    def size(self) -> tuple[float, float]:
        return self.extent[::-1] if self._is_sideways else self.extent

    @property
    def _is_sideways(self) -> bool:
        return self.orientation in (5, 6, 7, 8)

    def resized(self, size: tuple[int, int], resample: Image.Resampling, crop: bool = False) -> Image.Image:
        """With `crop`, only the largest central part that has the proportions of `size`."""
        size = size[::-1] if self._is_sideways else size
        width, height = self.extent
        left = top = 0.0
        if crop:
            scale = min(width / size[0], height / size[1])
            left, top = max(0, width - scale * size[0]) / 2, max(0, height - scale * size[1]) / 2
        box = (left, top, width - left, height - top)
        resized = self.picture.resize(size, resample, box, REDUCING_GAP)
        turn = _TO_UPRIGHT.get(self.orientation)
        return resized if turn is None else resized.transpose(turn)


def decode_picture(source: Path | Image.Image, mode: str, final_side: int | None) -> Decoded:
    """In mode L, RGB or RGBA. A JPEG is decoded at a smaller scale, if `final_side` is much smaller."""
    name = source if isinstance(source, Path) else "A PIL image"
    try:
        with warnings.catch_warnings():
            # Pillow warns of large pictures, which have a limit here, and of damaged tags.
            warnings.simplefilter("ignore")
            if isinstance(source, Path):
                picture, extent = _load(source, final_side)
            else:
                source.load()
                picture, extent = source, source.size
            if 0 in picture.size:
                raise InputError(f"{name} has no pixels.")
            return Decoded(_in_mode(picture, mode), extent, _orientation(picture))
    except Image.DecompressionBombError:
        raise InputError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Make it smaller.") from None
    except UnidentifiedImageError:
        raise InputError(f"{name} is not a picture, or its start is damaged.") from None
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be decoded: {str(error).strip().rstrip('.')}.") from None


def _load(path: Path, final_side: int | None) -> tuple[Image.Image, tuple[float, float]]:
    require_content(path)
    with path.open("rb") as file:
        if file.read(12)[4:] in _HEIC_BRANDS:
            _add_heic_decoder(path)
        Image.init()
        picture = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        draft = None
        if final_side and picture.format in ("JPEG", "MPO"):
            draft = picture.draft(None, (REDUCING_GAP * final_side, REDUCING_GAP * final_side))
        picture.load()
    if draft is None:
        return picture, picture.size
    _, (_, _, width, height) = draft
    return picture, (width, height)


def _add_heic_decoder(path: Path) -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise InputError(f"{path} is a HEIC picture. To read those, run: pip install pillow-heif") from None
    register_heif_opener()


def _orientation(picture: Image.Image) -> int:
    try:
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except (*_DAMAGE, TypeError):
        return 1  # viewers too show a picture whose tags are damaged


def _in_mode(picture: Image.Image, mode: str) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        picture = _to_8_bits(picture)
    if picture.has_transparency_data and mode != "RGBA":
        # The colour that is stored under a transparent pixel depends on the program that saved it.
        with_alpha = picture.convert("RGBA")
        picture = Image.new("RGB", picture.size, "white")
        picture.paste(with_alpha, mask=with_alpha)
    if picture.mode == "LAB":  # Pillow converts it only to RGB
        picture = picture.convert("RGB")
    return picture if picture.mode == mode else picture.convert(mode)


def _to_8_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which makes a 16-bit picture white."""
    values = np.nan_to_num(np.array(picture, np.float32), copy=False)
    if picture.mode.startswith("I;16") or (picture.format == "PPM" and picture.mode == "I"):
        white = 65535
    else:
        # 32-bit formats do not say which value is white.
        white = next((usual for usual in (1, 255, 65535) if values.max() <= usual), values.max())
    values *= 255 / white
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
