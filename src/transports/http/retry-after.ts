/** `Sunday, 06-Nov-94 08:49:37 GMT` */
const RFC_850 = /^\w+, (\d\d)-(\w{3})-(\d\d) (\S+) GMT$/;
/** `Sun Nov  6 08:49:37 1994`, which names no zone and is in GMT. */
const ASCTIME = /^\w{3} (\w{3}) +(\d\d?) (\S+) (\d{4})$/;

/** `Retry-After` holds seconds or a date. A date is read on the server's clock, where that can be seen. */
export function retryAfterMs(headers: { get(name: string): string | null | undefined }): number | undefined {
  const value = headers.get('retry-after') ?? '';
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value) * 1000;
  const until = parseDate(value);
  if (Number.isNaN(until)) return undefined;
  return Math.max(0, until - (parseDate(headers.get('date') ?? '') || Date.now()));
}

/** HTTP has three forms of date, and `Date.parse` can be trusted with only the usual one. */
function parseDate(text: string): number {
  const usual = text
    .replace(
      RFC_850,
      (_all, day, month, year, time) => `${day} ${month} ${fullYear(Number(year))} ${time} GMT`,
    )
    .replace(ASCTIME, '$2 $1 $4 $3 GMT');
  // It also makes a date of almost anything, such as "-5".
  return /\d\d:\d\d/.test(usual) ? Date.parse(usual) : Number.NaN;
}

/** The latest year with these last digits that is at most 50 years ahead, as RFC 9110 says. */
function fullYear(digits: number): number {
  const latest = new Date(Date.now()).getUTCFullYear() + 50;
  return latest - ((latest - digits) % 100);
}
