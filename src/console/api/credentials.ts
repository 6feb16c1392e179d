// The login lasts as long as the browser's tab.

const KEY = 'leveret.authorization';

export const credentials = {
  get authorization(): string | null {
    return sessionStorage.getItem(KEY);
  },

  keep(username: string, password: string): void {
    const bytes = new TextEncoder().encode(`${username}:${password}`);
    sessionStorage.setItem(KEY, `Basic ${btoa(String.fromCharCode(...bytes))}`);
  },

  forget(): void {
    sessionStorage.removeItem(KEY);
  },
};
