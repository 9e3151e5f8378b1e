/** As many as a virtual list would draw. */
export const newest = (items) => items.slice(-50);

export const describeMessage = ({ state, body }) => `${state} ${body.text}`;
export const describeStatus = ({ connection }, entries) => `${connection}, ${entries.length} waiting`;
