/** The two ends between which a session runs. Nothing here needs a WebSocket. */

/** What the server needs of a connection. A `ws` WebSocket fits. */
export interface ServerSocket {
  send(message: string): void;
  /** Sends the text's UTF-8 as a binary message, for a client that has asked for that. */
  sendBinary?(message: string): void;
  /** Sends a binary message. Without this, nothing is compressed. */
  sendBytes?(message: Uint8Array): void;
  /** Writes out what `send` has put off until the end of the tick. */
  flush?(): void;
  close(): void;
  /** Closes at once, and drops what is unsent. */
  terminate?(): void;
  /** It compresses what it sends, for which its account pays. */
  readonly compresses?: boolean;
  /** Bytes that were sent and have not left. While there are many, the server holds back. */
  readonly bufferedAmount?: number;
  /** Stop calling `receive` until `resume`. Without this, a client that sends too much is closed. */
  pause?(): void;
  resume?(): void;
}

/** The server's end of an accepted connection. */
export interface SocketHandle {
  receive(message: string): void;
  /** This much of a message has arrived, and is held until the rest comes. */
  arriving(bytes: number): void;
  /** `bufferedAmount` has fallen. Without this call, the server notices a little later. */
  drained(): void;
  /** Resolves once every frame so far has had its answer sent, or the connection has ended. */
  answered(): Promise<void>;
  /** Runs costly work for the connection, such as inflating its frames, in its account's turn and at its cost. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
  /** The connection has closed. */
  closed(): void;
}

export interface AcceptOptions {
  /** False for one that only sends and asks, such as an HTTP request. It gets no pushes, and supersedes no socket. */
  listens?: boolean;
  /** False for one that shows its progress within a message. Each message is then one whole frame. */
  splitsFrames?: boolean;
}
