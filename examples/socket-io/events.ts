/** What the server, the worker and the page agree on. */

export type Note = { id: number; from: string; text: string; randomId: string };

/** Notes in order, and the cursor that follows them. With `reset`, they replace what the client had. */
export type Batch = { notes: Note[]; cursor: string; reset?: boolean };

export type PostReply = { id: number } | { error: { code: string; message: string } };

export interface App {
  operation: string;
  update: Note;
}

export interface ServerEvents {
  notes(batch: Batch): void;
}

export interface ClientEvents {
  post(post: { randomId: string; text: unknown }, reply: (reply: PostReply) => void): void;
}

export const MAX_TEXT_LENGTH = 2000;
export const RECENT_NOTES = 200;
