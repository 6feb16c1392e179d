/** An operator's input cannot be used. The message names the cause, and never quotes a secret. */
export class InvalidInput extends Error {}
