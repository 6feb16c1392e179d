// Counts as sentences for people have them, such as "1,200 messages".

export const numberOf = (count: number): string => count.toLocaleString('en-US');

export const counted = (count: number, noun: string): string => `${numberOf(count)} ${noun}${count === 1 ? '' : 's'}`;
