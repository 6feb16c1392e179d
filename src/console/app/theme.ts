export const THEMES = ['system', 'light', 'dark'];

const KEY = 'leveret.theme';

export const storedTheme = (): string => localStorage.getItem(KEY) ?? 'system';

export function applyTheme(theme: string): void {
  localStorage.setItem(KEY, theme);
  document.documentElement.dataset.theme = theme;
}
