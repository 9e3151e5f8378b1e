import type { Patch } from './bundle.ts';
export const PLANTED: Record<string, Patch[]> = {};
