// Stands in for <style> in xterm.js, which sets only its text. The content security policy forbids
// that element, but not a sheet that a script constructs.

customElements.define('adopted-style', class extends HTMLElement {
    #sheet = new CSSStyleSheet();
    #text = '';

    get textContent() {
        return this.#text;
    }

    set textContent(text) {
        this.#text = text;
        this.#sheet.replaceSync(text);
    }

    connectedCallback() {
        document.adoptedStyleSheets = [...document.adoptedStyleSheets, this.#sheet];
    }

    disconnectedCallback() {
        document.adoptedStyleSheets =
            document.adoptedStyleSheets.filter((sheet) => sheet !== this.#sheet);
    }
});

export {};
