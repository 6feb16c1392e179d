// Measures and wraps the picture's text, because SVG does neither.
import { useMemo } from 'preact/hooks';

export interface TextBlock {
  readonly lines: string[];
  readonly width: number;
}

export type Measure = (text: string) => number;
export type Fonts = Record<'name' | 'detail' | 'label', Measure>;

/** The sizes are those in topology.css. */
export function useFonts(): Fonts {
  return useMemo(() => {
    const style = getComputedStyle(document.body);
    return {
      name: measureIn(`600 13px ${style.fontFamily}`),
      detail: measureIn(`11px ${style.fontFamily}`),
      label: measureIn(`11px ${style.getPropertyValue('--mono')}`),
    };
  }, []);
}

function measureIn(font: string): Measure {
  const context = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
  context.font = font;
  return (text) => context.measureText(text).width;
}

export const blockOf = (lines: string[], measure: Measure): TextBlock => ({
  lines,
  width: Math.max(0, ...lines.map(measure)),
});

/** Breaks after the punctuation that separates a name's words, and inside a word only if it is wider than a line. */
export function wrap(text: string, maxWidth: number, measure: Measure): string[] {
  if (measure(text) <= maxWidth) return [text];
  const pieces = text.split(/(?<=[-._:/ ])/).flatMap((word) => (measure(word) > maxWidth ? [...word] : word));
  const lines: string[] = [];
  let line = '';
  for (const piece of pieces) {
    if (measure(line + piece) > maxWidth) {
      lines.push(line);
      line = '';
    }
    line += piece;
  }
  return [...lines, line];
}
