"""What the tests of files/render share."""

import base64
import io

from PIL import Image

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def picture(kind, size=(40, 30), pages=1, **options):
    """A file whose pages take turns through COLOURS. A PDF's size is in points."""
    first, *rest = [Image.new("RGB", size, COLOURS[i % 3]) for i in range(pages)]
    out = io.BytesIO()
    first.save(out, kind, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return out.getvalue()


def ask(session, path, **fields):
    return session.call("POST", "/files/render", {"path": path, **fields})


def render(session, path, **fields):
    """The pictures by their numbers, and total_pages."""
    reply = ask(session, path, **fields).ok()
    return ({page["number"]: Image.open(io.BytesIO(base64.b64decode(page["png"]))).convert("RGB")
             for page in reply["pages"]}, reply["total_pages"])


def colour(image):
    """That of its middle, rid of a JPEG's errors."""
    return tuple(255 * (part > 127) for part in image.getpixel((image.width // 2,
                                                                image.height // 2)))


def files(session):
    return session.sh("find /tmp /var/tmp /dev/shm /workspace ~ -mindepth 1 | sort")
