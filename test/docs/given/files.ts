import type { Chat } from 'tabpost';

export declare const chat: Chat;
export declare const input: { files: FileList };
