"""Makes docs/console.png. It is not collected unless asked for: docs/development.md says how."""

import shutil

from PIL import Image

from harness import ROOT
from test_console import remote_control

GAP = 14


def test_make_the_picture(runtimes, own_daemon, tmp_path):
    daemon = own_daemon()
    with remote_control(daemon) as control:
        runtimes.node_tests(daemon.api, "console/picture.mjs", CHROMIUM=shutil.which("chromium"),
                            HUTCH_CONTROL=control, PICTURES=tmp_path,
                            SAMPLES=ROOT / "tests/e2e/samples")
    top, bottom = (Image.open(tmp_path / f"{name}.png") for name in ["list", "terminal"])
    whole = Image.new("RGB", (top.width, top.height + GAP + bottom.height), "white")
    whole.paste(top)
    whole.paste(bottom, (0, top.height + GAP))
    whole.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
        ROOT / "docs/console.png", optimize=True)
    assert (ROOT / "docs/console.png").stat().st_size < 150_000
