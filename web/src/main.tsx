/** The three ways in: a server's page, a file that stands alone, and a notebook's widget. */
import { render } from "preact";
import { App } from "./App";
import type { Backend } from "./backends/backend";
import { served } from "./backends/served";
import { standing } from "./backends/standing";
import { type WidgetModel, widget } from "./backends/widget";
import { Store, StoreContext } from "./state/store";

/** The text of styles/all.css, which the build puts in. */
declare const STYLES: string;

function sheet(text: string): CSSStyleSheet {
  const made = new CSSStyleSheet();
  made.replaceSync(text);
  return made;
}

/** A shadow root keeps a notebook's styles and ours apart. Gives what takes the page down again. */
function mount(host: HTMLElement, backend: Backend): () => void {
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [sheet(STYLES)];
  render(<p class="opening">Opening the model…</p>, root);
  let store: Store | undefined;
  backend.call("open", {}).then(
    (opened) => {
      store = new Store(backend, opened);
      render(
        <StoreContext.Provider value={store}>
          <App />
        </StoreContext.Provider>,
        root,
      );
    },
    (error: Error) =>
      render(
        <p class="opening" role="alert">
          {error.message}
        </p>,
        root,
      ),
  );
  return () => {
    render(null, root);
    store?.close();
  };
}

const content = document.getElementById("diffbayes-page")?.textContent;
if (content) {
  const file = JSON.parse(content);
  document.adoptedStyleSheets = [sheet(":root { color-scheme: light dark } body { margin: 0 }")];
  const host = document.body.appendChild(document.createElement("div"));
  host.style.height = "100dvh";
  mount(host, file ? standing(file) : served());
}

export default {
  render({ model, el }: { model: WidgetModel; el: HTMLElement }) {
    const host = el.appendChild(document.createElement("div"));
    host.className = "in-notebook";
    host.style.colorScheme = document.body.dataset.jpThemeLight === "false" ? "dark" : "light";
    host.dataset.lmSuppressShortcuts = "true";
    return mount(host, widget(model));
  },
};
