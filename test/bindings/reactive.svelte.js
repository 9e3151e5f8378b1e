export function reactive(value) {
  const state = $state(value);
  return state;
}
