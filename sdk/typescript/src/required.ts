/**
 * Refuses a field that is there but undefined or null. Either may be taken as left out, and where the server's default is the
 * widest choice, a lookup that found nothing would reach the platform's organization or an admin.
 */
export function refuseNullish(fields: object, name: string): void {
  if (Object.entries(fields).some(([key, value]) => key === name && (value === undefined || value === null))) {
    throw new TypeError(`${name} is undefined or null: give it a value, or leave it out`);
  }
}
