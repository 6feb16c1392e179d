// Without a configuration here, vitest would take the one at the root of the clone.
export default {};
