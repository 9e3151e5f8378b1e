import { resolve } from 'node:path';

export interface Settings {
  port: number;
  dataDirectory: string;
  databaseUrl: string | undefined;
  maxFileBytes: number;
}

export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const text = (name: string) => env[name]?.trim() || undefined;
  const number = (name: string, fallback: number, min: number, max: number) => {
    const value = Number(text(name) ?? fallback);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw new Error(`${name} must be a whole number from ${min} to ${max}, not "${env[name]}".`);
  };
  return {
    port: number('PORT', 3000, 0, 65_535),
    dataDirectory: resolve(text('DATA_DIR') ?? '.data'),
    databaseUrl: text('DATABASE_URL'),
    maxFileBytes: number('MAX_FILE_MB', 1000, 1, 1_000_000) * 1e6,
  };
}
