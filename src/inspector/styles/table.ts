export const TABLE = /* css */ `
.tp-table { position: relative; flex: 1; min-width: 0; min-height: 0; height: 100%; background: var(--tp-bg); }
.tp-table > .tp-empty { position: absolute; inset: 25px 0 0; overflow: hidden; pointer-events: none; }
.tp-grid { position: absolute; inset: 0; overflow: hidden auto; overflow-anchor: none; }
.tp .tp-grid:focus-visible { outline-offset: -2px; }
.tp .tp-grid[aria-activedescendant]:focus-visible { outline: none; }
.tp-head, .tp-row { display: grid; }
.tp-head { position: sticky; top: 0; z-index: 1; border-bottom: 1px solid var(--tp-line); background: var(--tp-stripe); }
.tp-row { position: absolute; inset-inline: 0; line-height: 22px; cursor: default; contain: strict; }
.tp-head { line-height: 24px; }
.tp-head > *, .tp-row > * { padding: 0 6px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.tp-head > * + *, .tp-row > * + * { border-inline-start: 1px solid color-mix(in srgb, var(--tp-line) 60%, transparent); }
.tp .tp-head button { all: unset; display: block; width: 100%; text-align: inherit; cursor: pointer; }
.tp .tp-head button:focus-visible { color: var(--tp-accent); text-decoration: underline; }
.tp-head > :has(button):hover { background: var(--tp-hover); }
.tp-head [aria-sort] { color: var(--tp-accent); }
.tp-head [aria-sort] button::after { content: '▲'; margin-inline-start: 2px; font-size: 8px; vertical-align: 1px; }
.tp-head [aria-sort='descending'] button::after { content: '▼'; }
.tp-odd { background-color: var(--tp-stripe); }
.tp-row:hover { background-image: linear-gradient(var(--tp-hover) 0 0); }
.tp-settled { color: var(--tp-muted); }
.tp-failed { color: var(--tp-bad); }
.tp-row[aria-selected='true'] { background-color: color-mix(in srgb, var(--tp-selected) 60%, transparent); }
.tp-grid:focus .tp-row[aria-selected='true'] { background-color: var(--tp-selected); }
.tp-row .tp-icon { margin-inline: -2px 2px; }

.tp-bars { position: relative; display: block; height: 100%; min-height: 18px; margin-inline-end: 2px; }
.tp-bars i { position: absolute; top: calc(50% - 5px); min-width: 2px; height: 10px; border-radius: 1px; }
.tp-bars .tp-saving { background: var(--tp-violet); }
.tp-bars .tp-uploading { background: light-dark(#4c8df6, #7cacf8); }
.tp-bars .tp-queued { top: calc(50% - 2px); height: 4px; background: var(--tp-outline); }
.tp-bars .tp-flying { background: light-dark(#1ea446, #37be5f); }
.tp-bars .tp-failing { background: light-dark(#e8710a, #fe8d59); }
`;
