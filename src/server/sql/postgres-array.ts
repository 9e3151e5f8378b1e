const TEXT_TYPE = 25;
const NULL_LENGTH = -1;

/** A `text[]` in PostgreSQL's binary form. In the text form, both ends would escape each quote of the JSON in it. */
export function toTextArray(values: (string | number | null)[]): Buffer {
  const texts = values.map((value) => (value === null ? null : String(value)));
  // One dimension, that nulls may occur, the elements' type, their count, and the first index.
  const header = [1, 1, TEXT_TYPE, texts.length, 1];
  const size = texts.reduce((sum, text) => sum + 4 + Buffer.byteLength(text ?? ''), 4 * header.length);
  const bytes = Buffer.allocUnsafe(size);
  let offset = 0;
  for (const field of header) offset = bytes.writeInt32BE(field, offset);
  for (const text of texts) {
    const length = bytes.write(text ?? '', offset + 4);
    offset = bytes.writeInt32BE(text === null ? NULL_LENGTH : length, offset) + length;
  }
  return bytes;
}
