// Forms and actions that change a record, and what they do when someone else has changed it first.
import { getVersion, isConflict } from "../lib/versions.js";
import { formDialog } from "./dialog.js";
import { button } from "./parts.js";

const conflict = "This was changed or deleted elsewhere since you opened it, so the server refused your change.";
const loadCurrent = "Load the current version";

/**
 * Opens the form that `describe` gives for a version of a record. Its `submit` must send that version's `ifMatch`.
 * After a conflict the user can load the current version, and what they typed is carried over to it.
 */
export function changeDialog(version, reload, describe, drafts) {
  const description = describe(version);
  async function reopen() {
    reload();
    if (!description.fields) return dialog.close();
    try {
      const current = await getVersion(version.route);
      if (!dialog.isOpen()) return;
      dialog.close();
      changeDialog(current, reload, describe, dialog.drafts());
    } catch (error) {
      dialog.showError(error.status === 404 ? "It was deleted elsewhere. Copy anything that you need from this form, then cancel." : error.message);
    }
  }
  const explain = (error) => isConflict(error) && [conflict, description.fields && " What you typed is kept.", button(loadCurrent, reopen)];
  const dialog = formDialog({ ...description, drafts, explain });
}

/** Like changeDialog, for the record as it is now. The form must show all that the change depends on. */
export async function changeCurrentDialog(route, reload, describe) {
  const { hash } = location;
  try {
    const version = await getVersion(route);
    if (location.hash === hash) changeDialog(version, reload, describe);
  } catch (cause) {
    if (cause.status !== 404) throw cause;
    reload();
    throw new Error("It was deleted elsewhere.", { cause });
  }
}

/** Makes a change that needs no form. */
export async function changeAtOnce(change, reload) {
  try {
    await change();
    await reload();
  } catch (error) {
    if (!isConflict(error)) throw error;
    formDialog({ title: "Changed elsewhere", intro: conflict, action: loadCurrent, submit: reload });
  }
}
