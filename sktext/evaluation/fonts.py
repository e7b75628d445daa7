"""Font fallback for plots that contain CJK text. This module requires the extra ``plot``."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from ..utils.validation import warn

# Each script, and one character that every font for it contains.
_SCRIPTS = {
    re.compile("[\u3000-\u303f\u3400-\u9fff\uff00-\uffef]"): "这",
    re.compile("[\u3040-\u30ff]"): "あ",
    re.compile("[\uac00-\ud7af]"): "한",
}
_PREFERRED_FONT = re.compile(r"\bSC\b|YaHei|Hei\b")  # sans-serif, with simplified glyph shapes
_PLACEHOLDER_FONT = "Last Resort"  # ships with Matplotlib, and has a box for every character


class CJKFallback(Artist):
    """An invisible artist that adds fallback fonts to all text of its figure.

    It runs first in each layout and each draw, so it also covers the legends and annotations that
    are added after it. Unlike a change to ``rcParams``, it leaves other figures alone.
    """

    zorder = float("-inf")

    def __init__(self) -> None:
        super().__init__()
        self.set_clip_on(False)  # Layout skips the artists that are clipped to their axes.

    def draw(self, renderer: Any) -> None:
        self.set_fonts()

    def get_tightbbox(self, renderer: Any = None) -> None:
        self.set_fonts()

    def set_fonts(self) -> None:
        """Add an installed font for each script, and warn once if a script in use has none."""
        texts = self.get_figure(root=True).findobj(Text)  # type: ignore[union-attr]
        content = "".join(text.get_text() for text in texts)
        installed = frozenset((font.name, font.fname) for font in fontManager.ttflist)
        # Layout measures titles and axis labels first, so they get the fonts before they need them.
        by_script = {script: _find_family(installed, probe) for script, probe in _SCRIPTS.items()}
        families = list(dict.fromkeys(filter(None, by_script.values())))
        if any(not family and script.search(content) for script, family in by_script.items()):
            _warn_missing_font()
            # Named explicitly, the placeholder font causes no warning for each glyph.
            families += {name for name, _ in installed if name.startswith(_PLACEHOLDER_FONT)}
        for text in texts:
            if added := [name for name in families if name not in text.get_fontfamily()]:
                text.set_fontfamily([*text.get_fontfamily(), *added])


@cache
def _find_family(installed: frozenset[tuple[str, str]], character: str) -> str | None:
    for name, path in sorted(installed, key=lambda f: (not _PREFERRED_FONT.search(f[0]), f)):
        with suppress(OSError, RuntimeError):  # the font was removed, or is corrupt
            if not name.startswith(_PLACEHOLDER_FONT) and FT2Font(path).get_char_index(
                ord(character)
            ):
                return name
    return None


@cache
def _warn_missing_font() -> None:
    warn(
        "The plot contains Chinese, Japanese or Korean text, but Matplotlib finds no font for it. "
        "Install Noto Sans CJK (on Debian, fonts-noto-cjk), and delete the font list in "
        "matplotlib.get_cachedir()."
    )
