// Users' text only ever becomes a text node, through `make` or `textContent`.

const QUEUE = "Next";
const SKIP = ["?"];
const NUMBER_KEYS = 9;
const POLL_MILLISECONDS = 1000;

let state; // the server's last word
let list = QUEUE; // the list that is open
let place = 0; // the line of it that was opened last
let card = null; // the question on the screen
let ticked = new Set(); // its tags
let cursor = 0; // the match that Enter takes
let isBusy = false;
let actions = 0; // tells a poll that it has been overtaken
const given = []; // this tab's answers, for undo

const $ = (id) => document.getElementById(id);
const fold = (name) => name.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim();

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

async function ask(path, body) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}`, "content-type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The command has stopped, so nothing more is saved here. Run it again to go on.");
  });
  const content = await response.json().catch(() => ({ detail: "The command has met an error. See its terminal." }));
  if (!response.ok) throw Object.assign(new Error(content.detail), { content });
  return content;
}

// One action at a time: a key that is pressed meanwhile would answer a question that nobody has seen.
async function act(action) {
  if (isBusy) return;
  isBusy = true;
  actions += 1;
  try {
    await action();
  } catch (error) {
    if (error.content?.lists) showNext(error.content);
    $("problem").textContent = error.message;
  }
  isBusy = false;
}

function showState(next) {
  state = next;
  document.title = $("title").textContent = state.title;
  Object.entries(state.lists).forEach(([name, count], index) => {
    const tab = $("lists").children[index] ?? $("lists").appendChild(make("button", {}));
    Object.assign(tab, { ariaCurrent: name === list, onclick: () => act(() => openList(name, 0)) });
    tab.replaceChildren(`${name} `, make("small", {}, count.toLocaleString("en")));
  });
  $("sentences").replaceChildren(...state.standing.sentences.map((sentence) => make("p", {}, sentence)));
  $("counts").replaceChildren(
    ...state.standing.counts.map(([name, count]) =>
      make("tr", {}, make("td", {}, make("bdi", {}, name)), make("td", {}, count.toLocaleString("en"))),
    ),
  );
  $("refitting").textContent = state.refitting ? "Learning from your answers…" : "";
}

function showView(shown, ...children) {
  card = shown;
  $("problem").textContent = state.problem;
  $("skip").disabled = !card;
  $("undo").disabled = !given.length;
  $("view").classList.toggle("audit", Boolean(card?.is_audit));
  $("view").replaceChildren(...children);
  $("view").focus({ preventScroll: true });
}

function fieldRows([name, first, second, note]) {
  const side = (pieces) =>
    make("td", { dir: "auto" }, ...pieces.map((piece, index) => (index % 2 ? make("mark", {}, piece) : piece)));
  const heading = make("th", { colSpan: 2 }, make("bdi", {}, name), make("small", {}, note));
  return [make("tr", {}, heading), make("tr", {}, side(first), side(second))];
}

function showNext(next) {
  showState(next);
  const shown = next.card;
  if (!shown) return showView(null, make("p", {}, "Nothing is left to answer. Finish, or look at the other lists."));
  const parts = [make("p", { className: "heading note" }, [shown.heading, ...shown.notes].join(" · "))];
  if (shown.fields.length) {
    parts.push(make("table", { className: "fields" }, ...shown.fields.flatMap(fieldRows)));
  } else {
    const noun = shown.several ? "tag" : "class";
    const placeholder = `Type to find ${shown.extensible ? "or add " : ""}a ${noun}. Press / first if it starts with a digit`;
    const oninput = () => showChoices(0);
    parts.push(make("p", { className: "text", dir: "auto" }, shown.text));
    parts.push(make("input", { id: "typed", dir: "auto", autocomplete: "off", placeholder, oninput }));
  }
  showView(shown, ...parts, make("div", { id: "choices" }));
  ticked = new Set(shown.answer); // only ever what the user has chosen
  ticked.delete(SKIP[0]);
  showChoices(0);
  scrollTo(0, 0);
}

// The choices that have all the typed words, those that begin with them first.
function matches(typed) {
  const names = [...new Set([...card.choices, ...ticked])];
  const found = names.filter((name) => typed.split(" ").every((word) => fold(name).includes(word)));
  const closeness = (name) => (fold(name) === typed) + fold(name).startsWith(typed);
  return found.sort((one, other) => closeness(other) - closeness(one));
}

function choiceButton(label, key, note, onclick) {
  return make("button", { onclick }, make("kbd", {}, key), make("bdi", {}, label), make("small", {}, note));
}

function showChoices(newCursor) {
  const typed = $("typed")?.value.trim() ?? "";
  const names = matches(fold(typed));
  const buttons = names.map((name, index) => {
    const number = !typed && index < NUMBER_KEYS ? `${index + 1}` : "";
    const chance = card.chances[name] >= 0.005 ? `${Math.round(100 * card.chances[name])}%` : "";
    const button = choiceButton(name, $("typed") ? number : name[0], chance, () => choose(name));
    return Object.assign(button, { ariaPressed: ticked.has(name) });
  });
  if (typed && card.extensible && !names.some((name) => fold(name) === fold(typed))) {
    buttons.push(choiceButton(typed, "+", "new", () => choose(typed)));
  }
  cursor = Math.max(0, Math.min(newCursor, buttons.length - 1));
  if (typed) {
    buttons[cursor]?.classList.add("default");
  } else if (card.several && ticked.size) {
    buttons.push(choiceButton("Save these tags", "↵", "", () => save([...ticked])));
    buttons.at(-1).classList.add("default");
  } else if (card.several) {
    buttons.push(choiceButton("Save with no tag", "0", "", () => save([])));
    if (card.answer?.length === 0) buttons.at(-1).classList.add("default"); // else a stray Enter would give a label
  } else {
    buttons[names.indexOf([...ticked][0] ?? card.suggestion?.[0])]?.classList.add("default");
  }
  $("choices").replaceChildren(...buttons);
}

function choose(name) {
  if (!card.several) return save([name]);
  if (!ticked.delete(name)) ticked.add(name);
  $("typed").value = "";
  $("view").focus({ preventScroll: true });
  showChoices(0);
}

function save(answer) {
  act(async () => {
    const { key, answer: before, text, heading } = card;
    $("saved").textContent = "";
    const next = await ask("answer", { key, before, answer });
    given.push({ key, before: next.saved, answer: before });
    const words = next.saved?.[0] === SKIP[0] ? "skipped" : next.saved?.join("; ") || "no tag";
    const about = text ? [...text].slice(0, 30).join("") + (text.length > 30 ? "…" : "") : heading;
    $("saved").replaceChildren("Saved: ", make("bdi", {}, words), " · ", make("bdi", {}, about));
    if (list === QUEUE) showNext(next);
    else await openList(list, place);
  });
}

function skip() {
  if (card?.answer && list !== QUEUE) act(() => openList(list, place + 1)); // it keeps its answer
  else if (card) save(SKIP);
}

async function undo() {
  const last = given.at(-1);
  if (!last) return;
  await ask("answer", last).catch((error) => {
    if (error.content?.lists) given.pop(); // it has been changed since, and can no longer be undone
    throw error;
  });
  given.pop();
  $("saved").textContent = "Undone.";
  await openCard(last.key);
}

async function openCard(key) {
  showNext(await ask(`state?${new URLSearchParams({ key })}`));
}

async function openList(name, focused) {
  list = name;
  if (name === QUEUE) return openCard("");
  showState(await ask("state"));
  const items = [];
  while (items.length <= focused) {
    const more = (await ask(`list?${new URLSearchParams({ name, start: items.length })}`)).items;
    if (!more.length) break;
    items.push(...more);
  }
  const lines = items.flatMap(({ key, text, note, group }, index) => {
    const onclick = () => act(() => ((place = index), openCard(key)));
    const line = make("button", { onclick }, make("bdi", {}, text), make("bdi", { className: "note" }, note));
    return group && group !== items[index - 1]?.group ? [make("h2", {}, make("bdi", {}, group)), line] : [line];
  });
  if (items.length < state.lists[name]) {
    lines.push(make("button", { onclick: () => act(() => openList(name, items.length)) }, "Show more"));
  }
  showView(null, lines.length ? make("div", { className: "items" }, ...lines) : make("p", {}, "This list is empty."));
  $("view").querySelectorAll("button")[Math.min(focused, items.length - 1)]?.focus();
}

async function finish() {
  await ask("finish", {});
  clearInterval(polling);
  document.onkeydown = null;
  const words = `Your answers are saved. The command now writes ${state.output}, and reports in its terminal.`;
  document.body.replaceChildren(make("p", {}, words, " You can close this tab."));
}

function moveInList(step) {
  const lines = [...$("view").querySelectorAll("button")];
  lines[lines.indexOf(document.activeElement) + step]?.focus();
}

function turnList(step) {
  const names = Object.keys(state.lists);
  act(() => openList(names.at((names.indexOf(list) + step) % names.length), 0));
}

function leave() {
  if (document.activeElement !== $("typed")) return act(() => openList(list, place));
  $("typed").value = "";
  $("view").focus();
  showChoices(0);
}

// What a key does, if anything. In the box, a key is text.
function command({ key, target, ctrlKey, metaKey, altKey }) {
  const isTyping = target === $("typed");
  if (key === "z" && (ctrlKey || metaKey) && !isTyping) return () => act(undo);
  if (ctrlKey || metaKey || altKey) return null;
  if (key === "Escape") return leave;
  if (key === "Enter" && card && target.tagName !== "BUTTON") return () => document.querySelector(".default")?.click();
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (isTyping && target.value) return step && (() => showChoices(cursor + step));
  if (step && !card) return () => moveInList(step);
  if (key === "ArrowLeft") return () => act(undo);
  if (key === "ArrowRight") return skip;
  if (isTyping) return null;
  if (key === "[" || key === "]") return () => turnList(key === "]" ? 1 : -1);
  if (key === "/" && $("typed")) return () => $("typed").focus();
  const keys = [...$("view").querySelectorAll("kbd")];
  const pressed = keys.find((one) => one.textContent === key.toLowerCase());
  return pressed && (() => pressed.parentElement.click());
}

document.onkeydown = (event) => {
  if (event.isComposing || !state) return;
  const action = command(event);
  if (action) {
    event.preventDefault();
    if (!event.repeat || event.key === "ArrowDown" || event.key === "ArrowUp") action();
  } else if (/^(\p{L}|Process)$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
    $("typed")?.focus();
  }
};

// A poll changes what stands around the question, but never the question.
async function poll() {
  if (isBusy || !state) return;
  const before = actions;
  try {
    const next = await ask("state");
    if (actions !== before) return;
    if (next.problem !== state.problem) $("problem").textContent = next.problem;
    const focused = [...$("view").querySelectorAll("button")].indexOf(document.activeElement);
    if (!card && next.lists[list] !== state.lists[list]) act(() => openList(list, Math.max(focused, 0)));
    else showState(next);
  } catch (error) {
    $("problem").textContent = error.message;
  }
}

$("undo").onclick = () => act(undo);
$("skip").onclick = skip;
$("finish").onclick = () => act(finish);
const polling = setInterval(poll, POLL_MILLISECONDS);
act(() => openCard(""));
