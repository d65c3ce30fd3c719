"""Whether a page can be read on a phone and on a desktop, in light and in dark."""

import itertools

from tests.control.support import DESKTOP, PHONE

# What is wider than the window, the cells, tabs and buttons that break inside a word, and the text
# whose contrast is below WCAG's 4.5 to 1.
UNREADABLE = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colors) => {
    for (const color of colors) (pen.fillStyle = color), pen.fillRect(0, 0, 1, 1);
    const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => linear(v / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const layers = (e) => e ? [...layers(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const faint = (e) => {
    const ratio = luminance(layers(e)) / luminance([getComputedStyle(e).color]);
    return Math.max(ratio, 1 / ratio) < 4.5;
  };
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  const wide = (e) => !e.closest(".chips") && e.getBoundingClientRect().right > innerWidth;
  const isBroken = (text) => [...text.data.matchAll(/\\b[A-Za-z]{2,24}\\b/g)].some((word) => {
    const range = new Range();
    range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
    return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
  });
  const broken = (e) => e.closest("table, .tabs, button, .button")
    && [...e.childNodes].some((n) => n.nodeType === 3 && isBroken(n));
  return [...document.querySelectorAll("main *")]
    .filter((e) => e.checkVisibility() && (wide(e) || broken(e) || (hasText(e) && faint(e))))
    .map((e) => e.outerHTML.slice(0, 120));
}"""


def assert_readable(page):
    """It leaves the page at a phone's width."""
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    for size, scheme in itertools.product((DESKTOP, PHONE), ("light", "dark")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(UNREADABLE) == [], (page.url, size, scheme)
