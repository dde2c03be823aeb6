// Derives legible colours from whichever one the platform chose. Colours here are [red, green, blue], each from 0 to 255.

const black = [0, 0, 0];
const white = [255, 255, 255];

// WCAG asks 4.5 for text. The rest is room for the tinted backgrounds that the accent also stands on.
const accentContrast = 5.6;
const darkSurface = [0x16, 0x19, 0x22]; // --surface in base.css

const css = (color) => `rgb(${color.join(" ")})`;
const mix = (color, other, share) => color.map((channel, i) => Math.round(channel + (other[i] - channel) * share));

// https://www.w3.org/TR/WCAG22/#dfn-relative-luminance
function luminance(color) {
  const [red, green, blue] = color.map((channel) => channel / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

export function contrast(one, other) {
  const [darker, lighter] = [luminance(one), luminance(other)].sort((a, b) => a - b);
  return (lighter + 0.05) / (darker + 0.05);
}

/** Moves the colour towards black or white, no further than it takes to be read on the background. */
function legibleOn(background, color, extreme) {
  let share = 0;
  while (contrast(mix(color, extreme, share), background) < accentContrast) share += 0.02;
  return mix(color, extreme, share);
}

/** Returns values for the properties of those names in base.css, given "#rrggbb". */
export function paletteOf(hex) {
  const brand = hex.match(/\w\w/g).map((digits) => parseInt(digits, 16));
  const [text, opposite] = contrast(brand, white) >= 4.5 ? [white, black] : [black, white];
  return {
    brand: css(brand),
    "brand-hover": css(mix(brand, opposite, 0.15)),
    "on-brand": css(text),
    accent: `light-dark(${css(legibleOn(white, brand, black))}, ${css(legibleOn(darkSurface, brand, white))})`,
  };
}
