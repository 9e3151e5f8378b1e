/** Eight characters that tell histories and processes apart. They are not secret. */
export function randomTag(): string {
  const half = () => (36 ** 4 + Math.floor(Math.random() * 36 ** 4)).toString(36).slice(1);
  return half() + half();
}
