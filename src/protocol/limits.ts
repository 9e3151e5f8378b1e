/** Limits that both ends enforce. docs/protocol.md gives the reason for each. */

export const MAX_PAYLOAD_BYTES = 1024 * 1024;
export const MAX_PAYLOAD_DEPTH = 32;
/** Of a lane, an account, a stream, a device, a tag and a query's name. */
export const MAX_NAME_LENGTH = 256;
export const MAX_FILES = 100;
/** Of a file's name and type, in `send()`. File systems stop at 255, and 100 files at this limit still fit in a frame. */
export const MAX_FILE_LABEL_LENGTH = 1024;

export const MAX_FRAME_BYTES = 4 * 1024 * 1024;
/** A payload's depth, plus the envelopes that a frame puts around it. */
export const MAX_FRAME_DEPTH = MAX_PAYLOAD_DEPTH + 16;
/** Of the characters outside a frame's string values: room for the densest payload, and the sends beside it. */
export const MAX_FRAME_STRUCTURE = 1280 * 1024;
/** The same for a hello, which anyone can make the server parse. */
export const MAX_HELLO_STRUCTURE = 512 * 1024;
export const MAX_TOKEN_LENGTH = 64 * 1024;
export const MAX_SENDS_PER_FRAME = 1000;
export const MAX_STREAMS_PER_QUERY = 1000;
export const MAX_DIFFERENCES_PER_FRAME = 2000;
export const MAX_FRAMES_PER_HELLO = 100;
