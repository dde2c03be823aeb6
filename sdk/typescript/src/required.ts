/**
 * Refuses a field that is there but undefined. JSON would leave it out, and where the server's default is the
 * widest choice, a lookup that found nothing would reach the platform's organization or an admin.
 */
export function refuseUndefined(fields: object, name: string): void {
  if (Object.entries(fields).some(([key, value]) => key === name && value === undefined)) {
    throw new TypeError(`${name} is undefined: give it a value, or leave it out`);
  }
}
