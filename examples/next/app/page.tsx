import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { accountOf, COOKIE } from '../lib/session.ts';
import { Planner } from './planner.tsx';

export default async function Page() {
  const account = accountOf((await cookies()).get(COOKIE)?.value);
  if (!account) redirect('/api/session');
  return <Planner account={account} />;
}
