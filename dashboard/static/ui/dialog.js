// Modal forms, each described by a table of fields.
import { fill, h } from "../lib/dom.js";
import { field } from "./fields.js";
import { button, copyButton, isRepeatClick, notice, primary } from "./parts.js";

/** A form that runs its action once at a time, and shows a failure without losing what was typed. `explain` may reword a failure. */
export function form(action, content, buttons, { message, explain } = {}) {
  const error = h("p", { class: "error", role: "alert" }, message);
  function showError(content) {
    fill(error, content).scrollIntoView({ block: "nearest" });
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    error.textContent = "";
    try {
      await action();
    } catch (failure) {
      showError(explain?.(failure) || failure.message);
    } finally {
      element.ariaBusy = null;
    }
  }
  const element = h("form", { class: "stack", onsubmit }, content, error, h("div", { class: "actions" }, buttons));
  return { element, showError };
}

function open(title, intro, content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, notice(""), h("h2", {}, title), h("p", {}, intro), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

const closed = (dialog) => new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue)));

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** Says something at the top of each open dialog, which hides the page. An empty text takes it back. */
export function noteInDialogs(text) {
  for (const note of document.querySelectorAll("dialog > .notice")) note.textContent = text;
}

/**
 * Calls submit with every field's value, and with only those that the user changed. If `cautions` returns any for the same two
 * arguments, the user must accept them first. `drafts` carries what was typed over from a form for an earlier version of the record.
 */
export function formDialog({ title, intro, fields = [], values = {}, drafts, action, tone = "primary", cautions, explain, submit }) {
  const controls = fields.map((description) => field(description, values[description.name], drafts?.[description.name]));
  const read = (chosen) => Object.fromEntries(chosen.map(({ name, read }) => [name, read()]));
  async function save() {
    controls.forEach(({ blame }) => blame());
    try {
      const all = read(controls);
      const changes = read(controls.filter(({ changed }) => changed()));
      if (!(await accepted(cautions?.(all, changes) ?? [], action))) return;
      await submit(all, changes);
      dialog.close();
    } catch (error) {
      // The API begins a message with the field at fault, or a path into it.
      const culprit = controls.find(({ name }) => name === error.message.match(/^(\w+)(\.[^\s:[]+)?[:[]/)?.[1]);
      if (!culprit) throw error;
      culprit.blame(error.message);
    }
  }
  const onclick = (event) => isRepeatClick(event) && event.preventDefault();
  const { element, showError } = form(save, [drafts && draftsNotice(drafts, fields), arrange(controls)],
    [button("Cancel", () => dialog.close()), h("button", { class: `button ${tone}`, onclick }, action)], { explain });
  const dialog = open(title, intro, element);
  return {
    showError,
    isOpen: () => dialog.open,
    close: () => dialog.close(),
    drafts: () => Object.fromEntries(controls.map(({ name, draft }) => [name, draft()])),
  };
}

function arrange(controls) {
  const advanced = controls.filter((control) => control.advanced);
  const elementsOf = (chosen) => chosen.map(({ element }) => element);
  return [
    elementsOf(controls.filter((control) => !control.advanced)),
    advanced.length > 0 && h("details", { class: "more", open: advanced.some(({ isSet }) => isSet) },
      h("summary", {}, "More options"), h("div", { class: "stack" }, elementsOf(advanced))),
  ];
}

function draftsNotice(drafts, fields) {
  const dropped = Object.entries(drafts).filter(([name, { edited }]) => edited && !fields.some((description) => description.name === name));
  return notice([
    "This is the current version, with what you typed. Check it, then try again.",
    dropped.map(([, { label }]) => ` “${label}” no longer applies, and was dropped.`),
  ]);
}

async function accepted(cautions, action) {
  if (!cautions.length) return true;
  const dialog = open("Are you sure?", "", h("div", { class: "stack" },
    cautions.map(notice),
    h("div", { class: "actions" },
      button("Go back", () => dialog.close()),
      button(`${action} anyway`, () => dialog.close("accepted"), { class: "button danger" }))));
  return (await closed(dialog)) === "accepted";
}

/** Shows a secret that can't be read again, and resolves when the user is done with it. */
export function revealDialog(title, secret, { advice, action } = {}) {
  const dialog = open(title, ["Copy it now. It won't be shown again. ", advice], [
    h("pre", { class: "secret" }, secret),
    h("div", { class: "actions" }, copyButton(secret), action, button("Done", () => dialog.close(), primary)),
  ]);
  return closed(dialog);
}

/** Resolves when the user has read the warnings. */
export function warningsDialog(title, warnings) {
  const dialog = open(title, "", h("div", { class: "stack" },
    warnings.map(notice),
    h("div", { class: "actions" }, button("Close", () => dialog.close(), primary))));
  return closed(dialog);
}
