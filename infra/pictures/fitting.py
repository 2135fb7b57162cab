"""Making a picture into one that every model provider takes. Pillow is slow to import."""

import io

from PIL import Image, ImageOps

FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
MAX_SIDE = 1568
MAX_PIXELS = 64_000_000


def as_jpeg(content: bytes) -> bytes | None:
    """Return the picture upright, scaled down and with no metadata, or None if it is not one.

    This blocks. Of an animation, only the first frame is kept.
    """
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                return None
            opened.draft("RGB", (MAX_SIDE, MAX_SIDE))
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    # Without a white ground, dark text on a transparent one would be black on black.
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    flat.save(out := io.BytesIO(), "JPEG", quality=90)
    return out.getvalue()
