import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { COOKIE } from '../../../lib/session.ts';

const YEAR_SECONDS = 365 * 24 * 3600;

export async function GET(): Promise<never> {
  const jar = await cookies();
  if (!jar.get(COOKIE)?.value)
    jar.set(COOKIE, crypto.randomUUID(), { httpOnly: true, sameSite: 'lax', maxAge: YEAR_SECONDS });
  redirect('/');
}
