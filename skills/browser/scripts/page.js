// What browser_tool.py runs in a page. The value of this script is the object at its end.
/* global document, window */
(() => {
  const NUMBERED = Symbol.for("browser_tool.controls");
  const CONTROLS = `a[href], button, input:not([type=hidden]), select, textarea, summary, [onclick],
    [contenteditable]:not([contenteditable=false]), [role=button], [role=link], [role=checkbox],
    [role=radio], [role=switch], [role=tab], [role=menuitem], [role=option], [role=combobox]`;
  const SET_DIRECTLY = ["date", "time", "datetime-local", "month", "week", "color", "range"];

  /** The document, and the shadow trees and frames of its own origin in it. */
  function* roots(root = document) {
    yield root;
    for (const element of root.querySelectorAll("*")) {
      const inner = element.shadowRoot ?? element.contentDocument;
      if (inner) yield* roots(inner);
    }
  }

  const all = (selector) => [...roots()].flatMap((root) => [...root.querySelectorAll(selector)]);
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
  const brief = (text) => JSON.stringify(text.trim().replace(/\s+/g, " ").slice(0, 100));

  function nameOf(element) {
    const label = element.labels?.[0]?.cloneNode(true);
    label?.querySelectorAll("select, textarea").forEach((inner) => inner.remove());
    return element.ariaLabel || label?.textContent || element.placeholder ||
      (element.localName !== "select" && element.innerText) || element.title ||
      element.querySelector("img")?.alt || element.name || "";
  }

  function describe(element) {
    const kind = element.localName;
    const role = element.role ?? (kind === "input" ? element.type : kind);
    const words = [role, brief(nameOf(element))];
    if (kind === "a") words.push(element.getAttribute("href")?.slice(0, 200) ?? "");
    if (kind === "select") {
      words.push([...element.options].slice(0, 30)
        .map((option) => (option.selected ? "*" : "") + brief(option.label)).join(" "));
    } else if (["checkbox", "radio"].includes(element.type) || element.ariaChecked) {
      words.push(element.checked || element.ariaChecked === "true" ? "checked" : "unchecked");
    } else if (["input", "textarea"].includes(kind) && element.value) {
      words.push(element.type === "password" ? "filled" : `= ${brief(element.value)}`);
    }
    if (element.disabled) words.push("disabled");
    return words.join(" ");
  }

  function text() {
    return [...roots()].flatMap((root) => root.host ? [...root.children] : [root.body])
      .filter((element) => element && isShown(element))
      .map((element) => element.innerText).join("\n");
  }

  function read(most) {
    const shown = all(CONTROLS).filter((element) => isShown(element) || element.type === "file");
    const inView = shown.findIndex((element) => element.getBoundingClientRect().bottom > 0);
    const first = Math.max(0, Math.min(inView, shown.length - most));
    window[NUMBERED] = shown.slice(first, first + most);
    return { text: text(), controls: window[NUMBERED].map(describe), total: shown.length };
  }

  function find(target) {
    if (/^\d+$/.test(target)) {
      const element = window[NUMBERED]?.[target - 1];
      if (!element?.isConnected) throw `there is no control ${target} now: read the page again`;
      return element;
    }
    const matches = all(target);
    const best = matches.length > 1 ? matches.filter(isShown) : matches;
    if (best.length !== 1) throw `${best.length} elements match ${target}, and one must`;
    return best[0];
  }

  /** Where in the tab to click it. */
  function aim(target) {
    const element = find(target);
    if (element.disabled) throw `${target} is disabled`;
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    const box = [...element.getClientRects()].find((each) => each.width && each.height);
    if (!box) throw `${target} is not visible`;
    let [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    const top = element.getRootNode().elementFromPoint(x, y);
    if (!element.contains(top) && top?.closest("label")?.control !== element) {
      throw `${target} is covered by ${top ? describe(top) : "the window's edge"}`;
    }
    const frameOf = (inner) => inner.ownerDocument.defaultView.frameElement;
    for (let frame = frameOf(element); frame; frame = frameOf(frame)) {
      x += frame.getBoundingClientRect().x + frame.clientLeft;
      y += frame.getBoundingClientRect().y + frame.clientTop;
    }
    return { x, y };
  }

  /** Sets what cannot be typed in, or else selects the old text. True if typing must follow. */
  function prepare(target, value) {
    const element = find(target);
    if (element.disabled || element.readOnly) throw `${target} cannot be changed`;
    element.focus();
    if (element.localName === "select") {
      const option = [...element.options].find((each) => [each.label, each.value].includes(value));
      if (!option) throw `there is no such option in ${describe(element)}`;
      option.selected = true;
    } else if (SET_DIRECTLY.includes(element.type)) {
      const before = element.value;
      // React watches the element's own property, and would take the event for no change.
      const set = (to) => Reflect.set(Object.getPrototypeOf(element), "value", to, element);
      set(value);
      if (element.value !== value) {
        set(before);
        throw `a field of the type ${element.type} does not take ${brief(value)}`;
      }
    } else if (element.matches(":read-write")) {
      element.ownerDocument.execCommand("selectAll");
      return true;
    } else {
      throw `${describe(element)} takes no text`;
    }
    for (const type of ["input", "change"]) {
      element.dispatchEvent(new window.Event(type, { bubbles: true }));
    }
    return false;
  }

  return { text, read, find, aim, prepare };
})();
