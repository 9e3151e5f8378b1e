/** Measures JSON from its text, which takes far less time than parsing it or walking what was parsed. */

export interface JsonShape {
  /** How many characters are outside string values. Text is cheap to parse and to hold, and the rest is not. */
  structure: number;
  depth: number;
}

export function shapeOf(json: string): JsonShape {
  const shape = { structure: json.length, depth: 0 };
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '{' || character === '[') shape.depth = Math.max(shape.depth, ++depth);
    else if (character === '}' || character === ']') depth -= 1;
    else if (character === '"') {
      const end = endOfString(json, index);
      if (!isKey(json, end)) shape.structure -= end - index - 1;
      index = end;
    }
  }
  return shape;
}

function endOfString(json: string, start: number): number {
  let end = json.indexOf('"', start + 1);
  while (end !== -1 && isEscaped(json, end)) end = json.indexOf('"', end + 1);
  return end === -1 ? json.length : end;
}

function isEscaped(json: string, index: number): boolean {
  let start = index;
  while (json[start - 1] === '\\') start -= 1;
  return (index - start) % 2 === 1;
}

function isKey(json: string, end: number): boolean {
  let next = end + 1;
  while (json.charCodeAt(next) <= 32) next += 1;
  return json[next] === ':';
}
